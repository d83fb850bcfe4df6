# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Runs that have an adapter's limits, features and GID layout.
# one link: the library applies them, above any link
# slow under emulation

ADAPTERS=(connectx e810 bnxt rxe)

# like ADAPTER COMMAND...: an empty name is for a plain run.
like() {
	on a xroce run ${1:+--like "$1"} -- "${@:2}"
}

# findings ADAPTER CASE: those of the program `like`, on one line.
findings() {
	like "$1" "$PROGRAMS/like" "$2" | xargs
}

# expect_findings ADAPTER CASE FINDING...
expect_findings() {
	expect "$(findings "$1" "$2")" = "${*:3}"
}

# lacks ADAPTER: the features that fail, with any error but EOPNOTSUPP.
lacks() {
	like "$1" "$PROGRAMS/like" features | sed -e '/=ok$/d' -e 's/=EOPNOTSUPP$//' | xargs
}

# described ADAPTER FIELD...: their values in ibv_devinfo.
described() {
	local listing field
	listing=$(like "$1" ibv_devinfo -v)

	for field in "${@:2}"; do
		awk -v field="$field:" '$1 == field { print $2 }' <<<"$listing"
	done | xargs
}

# check
test_the_device_reports_each_adapters_limits() {
	local fields=(max_qp max_qp_wr max_sge max_cqe max_qp_rd_atom max_srq_sge max_mcast_qp_attach
		atomic_cap max_mr_size max_msg_sz gid_tbl_len active_mtu) adapter

	private_hosts
	expect "$(described '' "${fields[@]}")" = '16384 32768 32 1048576 128 32 64 ATOMIC_HCA 0xffffffffffffffff 0x80000000 64 4096'
	expect "$(described connectx "${fields[@]}")" = '16384 32768 30 1048576 16 31 64 ATOMIC_HCA 0xffffffffffffffff 0x40000000 128 1024'
	expect "$(described e810 "${fields[@]}")" = '4092 8127 6 1048574 8 8 ATOMIC_NONE 0x200000000000 0x7fffffff 32 1024'
	expect "$(described bnxt "${fields[@]}")" = '16384 4351 6 1048575 126 6 0 ATOMIC_HCA 0x8000000000 0x40000000 128 1024'
	expect "$(described rxe "${fields[@]}")" = '16384 32768 32 32767 128 27 56 ATOMIC_HCA 0xffffffffffffffff 0x80000000 64 1024'
	for adapter in "${ADAPTERS[@]}"; do
		expect "$(described "$adapter" hca_id vendor_id vendor_part_id)" = 'xroce0 0x27872 1'
	done
	expect "$(like connectx ibv_devinfo -v | grep -cE '^\s+(XRC|ODP_SUPPORT|MEM_WINDOW)$')" -eq 3
	expect "$(like bnxt ibv_devinfo -v | grep -cE '^\s+(XRC|ODP_SUPPORT|MEM_WINDOW)$')" -eq 0
}

test_a_name_may_have_any_case_but_must_be_an_adapters() {
	private_hosts
	expect "$(described ' E810 ' max_qp)" -eq 4092
	expect_failure 'XROCE_LIKE names no adapter.*connectx e810 bnxt rxe' verbs a env XROCE_LIKE=e180 ibv_devinfo
}

test_sizes_end_at_each_adapters_limits() {
	private_hosts
	expect_findings connectx sizes send_wr=8192,EINVAL recv_wr=32768,EINVAL {send,recv}_sge=30,EINVAL \
		inline_data=828,EINVAL max_{,dest_}rd_atomic=16,EINVAL path_mtu=3,EINVAL srq_wr=32767,EINVAL \
		srq_sge=31,EINVAL {cqe,resize}=1048576,EINVAL device_memory=131072,ENOMEM region_of_{1,64}_TiB=EPERM
	expect_findings e810 sizes {send,recv}_wr=8127,EINVAL {send,recv}_sge=6,EINVAL inline_data=101,EINVAL \
		max_{,dest_}rd_atomic=8,EINVAL path_mtu=3,EINVAL srq_{wr,sge}=0,EOPNOTSUPP {cqe,resize}=1048574,EINVAL \
		device_memory=0,EOPNOTSUPP region_of_1_TiB=EPERM region_of_64_TiB=EINVAL
	expect_findings bnxt sizes {send,recv}_wr=4351,EINVAL {send,recv}_sge=6,EINVAL inline_data=96,EINVAL \
		max_rd_atomic=255,ok max_dest_rd_atomic=126,EINVAL path_mtu=3,EINVAL srq_wr=32768,EINVAL srq_sge=6,EINVAL \
		{cqe,resize}=1048575,EINVAL device_memory=0,EOPNOTSUPP region_of_{1,64}_TiB=ENOMEM
	expect_findings rxe sizes {send,recv}_wr=32768,EINVAL {send,recv}_sge=32,EINVAL inline_data=512,EINVAL \
		max_{,dest_}rd_atomic=128,EINVAL path_mtu=3,EINVAL srq_wr=32768,EINVAL srq_sge=27,EINVAL \
		{cqe,resize}=32767,EINVAL device_memory=0,EOPNOTSUPP region_of_{1,64}_TiB=EPERM
	expect_findings e810 counts members=8,ENOMEM qps=4092,ENOMEM cqs=8189,ENOMEM
}

test_what_an_adapter_lacks_is_refused() {
	private_hosts
	expect "$(lacks '')" = ''
	expect "$(lacks connectx)" = 'srq_resize=EINVAL wr_flush wr_atomic_write flush'
	expect "$(lacks e810)" = 'srq uc xrc_qp xrc_domain wr_send wr_bind_mw wr_flush wr_atomic_write on_demand flush thread_domain timestamps'
	expect "$(lacks bnxt)" = 'srq_resize=EINVAL uc=EINVAL xrc_qp=EINVAL xrc_domain wr_bind_mw wr_flush wr_atomic_write window on_demand flush rereg thread_domain cq_ex timestamps'
	expect "$(lacks rxe)" = 'xrc_qp xrc_domain on_demand rereg thread_domain timestamps'
	expect_match '^members=0,EOPNOTSUPP' "$(findings bnxt counts)"
}

test_a_refusal_names_the_value_the_limit_and_the_adapter() {
	private_hosts
	export XROCE_LOG=debug
	expect_failure 'max_recv_wr is 5000, and Broadcom NetXtreme-E allows at most 4351' like bnxt ibv_rc_pingpong -g 3 -r 5000
	expect_failure 'Intel E810 has no UC QPs' like e810 ibv_uc_pingpong -g 1
}

# check
test_gids_are_laid_out_as_the_adapters() {
	local wrong=({out_of_range,other_ip_version,zero_dgid,lid}'=EINVAL') port=/sys/class/infiniband/xroce0/ports/1 adapter

	private_hosts
	expect_findings '' addresses gid0=ipv6,v2,0 gid1=ipv4,v2,1 empty=EINVAL "${wrong[@]}"
	for adapter in e810 rxe; do
		expect_findings "$adapter" addresses gid0=ipv6,v2,0 gid1=ipv4,v2,1 empty=ENODATA "${wrong[@]}"
	done
	for adapter in connectx bnxt; do
		expect_findings "$adapter" addresses gid0=ipv6,v1,1 gid1=ipv6,v2,1 gid2=ipv4,v1,3 gid3=ipv4,v2,3 empty=ENODATA "${wrong[@]}"
	done
	expect "$(like connectx cat $port/gid_attrs/types/{0..3} | paste -sd ,)" = 'IB/RoCE v1,RoCE v2,IB/RoCE v1,RoCE v2'
	expect "$(like connectx cat $port/gids/{2..4} | cut -c 26- | xargs)" = 'ffff:7f00:0001 ffff:7f00:0001 0000:0000:0000'
	expect "$(like connectx cat $port/gid_attrs/ndevs/3)" = lo
	expect "$(like connectx ls $port/gids | wc -l)" -eq 128
	expect "$(like e810 ls $port/gids | wc -l)" -eq 32
}

test_pinned_pages_count_against_the_limit_on_locked_memory() {
	private_hosts
	expect_findings connectx memlock last_page=ok two_bytes_on_two_pages=ENOMEM unmapped=EFAULT on_demand=ok \
		grown=ENOMEM after_shrinking=ok childs_all=ok childs_more=ENOMEM all=ok more=ENOMEM
	expect "$(findings '' memlock | grep -c ENOMEM)" -eq 0
}

test_only_the_machines_root_may_pin_without_limit() {
	two_hosts
	[[ $(readlink /proc/self/ns/user) == 'user:[4026531837]' ]] || skip 'needs the first user namespace'
	expect_match ' more=ok' "$(on a xroce run --like connectx --private -- "$PROGRAMS/like" memlock | xargs)"
	expect_match ' more=ENOMEM' "$(on a unshare --map-root-user xroce run --like connectx --private -- "$PROGRAMS/like" memlock | xargs)"
}

# expect_stock_programs_to_run ADAPTER IPV4_GID_INDEX UCX_TRANSPORT
expect_stock_programs_to_run() {
	local before

	private_hosts --hosts 2
	between 1 2
	export XROCE_LIKE=$1
	rping_pair a a 127.0.0.1
	udaddy_pair a a
	pair a a ibv_rc_pingpong -g "$2" -n 100 -c
	pair a a ibv_ud_pingpong -g "$2" -n 100 -c -s 1024
	pair a a ib_read_bw -x "$2" -n 100
	pair a a ib_send_lat -n 100
	cm_pair a a ib_write_bw -R -n 100
	expect_match 'Mtu +: 1024' "$(output client)"
	expect_match "GID index +: $2" "$(output client)"

	before=$(host_counter 1 rcvd_bytes)
	pair a a fi_pingpong -p verbs -e msg -c -I 10 -S 65536
	# Its usual pools are more than an ordinary user may pin.
	export UCX_IB_RX_QUEUE_LEN=64 UCX_IB_RX_BUFS_GROW=128 UCX_IB_TX_BUFS_GROW=64
	UCX_TLS=$3 pair a a ucx_perftest -t tag_bw -s 65536 -n 10 -w 1
	expect "$(host_counter 1 rcvd_bytes)" -ge $((before + 20 * 65536))
}

test_stock_programs_run_like_connectx() {
	expect_stock_programs_to_run connectx 3 rc_v
}

# UCX's RC transport needs an SRQ.
test_stock_programs_run_like_e810() {
	expect_stock_programs_to_run e810 1 ud_v
}

test_stock_programs_run_like_bnxt() {
	expect_stock_programs_to_run bnxt 3 rc_v
}

test_stock_programs_run_like_rxe() {
	expect_stock_programs_to_run rxe 1 rc_v
}

test_a_fixed_mtu_of_4096_fails() {
	private_hosts --hosts 2
	between 1 2
	pair a a ibv_rc_pingpong -g 1 -n 10 -m 4096
	XROCE_LIKE=rxe XROCE_LOG=debug start_pair a a ibv_rc_pingpong -g 1 -n 10 -m 4096
	wait_for_output server "path_mtu is 4096, and the port's active MTU is 1024"
}

test_a_run_with_an_adapter_connects_to_one_without() {
	private_hosts --hosts 2
	run_servers_with xroce run --like e810 --host 1 --
	run_clients_with xroce run --host 2 --
	rping_pair a a 127.0.0.1
	run_servers_with xroce run --host 1 --
	run_clients_with xroce run --like connectx --host 2 --
	rping_pair a a 127.0.0.1
}

test_a_shared_device_is_unchanged_for_other_runs() {
	xroce_hosts 9000
	XROCE_LIKE=connectx serve server a ibv_rc_pingpong -g 3 -n 100 -m 4096 -c
	expect "$(described '' max_sge gid_tbl_len)" = '32 128'
	expect "$(described connectx max_sge gid_tbl_len active_mtu)" = '30 256 4096'
	spawn client b xroce run -- ibv_rc_pingpong -g 1 -n 100 -m 4096 -c "$(ipv4 a)"
	finish client server
	expect_match "local address.*GID ::ffff:$(ipv4 a)" "$(output server)"
	XROCE_LIKE=bnxt rping_pair a b "$(ipv4 a)"
}
