/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One value, kept by several replicas, which can be read and written while a majority of them
 * answers: the algorithm of Attiya, Bar-Noy and Dolev. It uses only librdmacm and libibverbs.
 *
 *	cc register.c -o register -lrdmacm -libverbs
 *	./register serve                                  # on each of three hosts
 *	./register put blue 192.0.2.1 192.0.2.2 192.0.2.3
 *	./register get 192.0.2.1 192.0.2.2 192.0.2.3
 *
 * A client gives up after REGISTER_TIMEOUT seconds, 3 unless set. Replicas keep the value only in
 * memory, so one that has ended must not rejoin the others.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define PORT 7472
#define MAX_PEERS 64
#define RESOLVE_MS 2000

/* The only message. A client offers an entry, and the replica answers with the newest it knows. */
struct entry {
	struct {
		uint64_t count; /* Big-endian, so that memcmp() orders versions. */
		uint64_t writer; /* Random, to order two puts that chose the same count. */
	} version;
	char value[48];
};

struct peer {
	struct rdma_cm_id *id;
	struct ibv_mr *region;
	struct entry inbox, answer;
	bool awaits_offer, has_answered;
};

static struct rdma_event_channel *channel;
static struct peer peers[MAX_PEERS];

static bool is_newer(const struct entry *a, const struct entry *b)
{
	return memcmp(&a->version, &b->version, sizeof(a->version)) > 0;
}

/* Keeps the peer's answer, which stays true: a replica never returns to an older version. */
static void hang_up(struct peer *peer)
{
	if (!peer->id)
		return;
	if (peer->id->qp)
		rdma_destroy_qp(peer->id);
	if (peer->region)
		rdma_dereg_mr(peer->region);
	rdma_destroy_id(peer->id);
	peer->id = NULL;
	peer->region = NULL;
	peer->awaits_offer = false;
}

static int post_receive(struct peer *peer)
{
	return rdma_post_recv(peer->id, NULL, &peer->inbox, sizeof(peer->inbox), peer->region);
}

static int create_qp(struct peer *peer)
{
	/* A connection lasts for two rounds, so its sends need no completions to make room. */
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_RC,
				       .cap = { .max_send_wr = 2,
						.max_recv_wr = 1,
						.max_send_sge = 1,
						.max_recv_sge = 1,
						.max_inline_data = sizeof(struct entry) } };

	if (rdma_create_qp(peer->id, NULL, &qp))
		return -1;
	peer->region = rdma_reg_msgs(peer->id, &peer->inbox, sizeof(peer->inbox));
	return !peer->region || ibv_req_notify_cq(peer->id->recv_cq, 0) || post_receive(peer);
}

static void send_entry(struct peer *peer, struct entry entry)
{
	if (rdma_post_send(peer->id, NULL, &entry, sizeof(entry), NULL, IBV_SEND_INLINE))
		hang_up(peer);
}

/* A send that fails is noticed here too, since it flushes the receive. */
static bool receive_entry(struct peer *peer, struct entry *entry)
{
	struct ibv_cq *cq;
	struct ibv_wc done;
	void *unused;

	if (ibv_get_cq_event(peer->id->recv_cq_channel, &cq, &unused))
		return false;
	ibv_ack_cq_events(cq, 1);
	if (ibv_req_notify_cq(cq, 0) || ibv_poll_cq(cq, 1, &done) != 1 ||
	    done.status != IBV_WC_SUCCESS || done.byte_len != sizeof(*entry))
		return false;
	*entry = peer->inbox;
	return !post_receive(peer);
}

/* A client that is cut off cannot say goodbye, so slots are reused in turn, free or not. */
static struct peer *admit(struct rdma_cm_id *id)
{
	static unsigned int admitted;
	struct peer *peer = &peers[admitted++ % MAX_PEERS];

	hang_up(peer);
	peer->id = id;
	id->context = peer;
	return peer;
}

static void handle_cm_event(void)
{
	struct rdma_conn_param options = { .retry_count = 7, .rnr_retry_count = 7 };
	struct rdma_cm_event *event;
	bool is_lost = false;

	if (rdma_get_cm_event(channel, &event))
		err(1, "rdma_get_cm_event");

	struct rdma_cm_id *id = event->id;
	struct peer *peer = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		peer = admit(id);
		is_lost = create_qp(peer) || rdma_accept(id, &options);
		break;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		is_lost = rdma_resolve_route(id, RESOLVE_MS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		is_lost = create_qp(peer) || rdma_connect(id, &options);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		peer->awaits_offer = true;
		break;
	default: /* Rejected, unreachable, disconnected, or the device was removed. */
		if (!peer)
			errx(1, "the listener got %s", rdma_event_str(event->event));
		is_lost = true;
	}
	/* Destroying an id waits until its events are acknowledged. */
	rdma_ack_cm_event(event);
	if (is_lost)
		hang_up(peer);
}

/* Waits for one event. If that is a message, returns its sender. */
static struct peer *next_event(struct entry *message)
{
	struct pollfd files[MAX_PEERS + 1] = { [MAX_PEERS] = { channel->fd, POLLIN, 0 } };

	for (int i = 0; i < MAX_PEERS; i++) {
		files[i].fd = peers[i].region ? peers[i].id->recv_cq_channel->fd : -1;
		files[i].events = POLLIN;
	}
	if (poll(files, MAX_PEERS + 1, -1) < 0)
		err(1, "poll");
	for (int i = 0; i < MAX_PEERS; i++) {
		if (!files[i].revents)
			continue;
		if (receive_entry(&peers[i], message))
			return &peers[i];
		hang_up(&peers[i]);
		return NULL;
	}
	handle_cm_event();
	return NULL;
}

static void serve(void)
{
	/* A listener on the wildcard address belongs to no device, and so outlives each. */
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	struct entry kept = { 0 }, offer;
	struct rdma_cm_id *listener;

	if (rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&any) || rdma_listen(listener, MAX_PEERS))
		err(1, "cannot listen on port %d", PORT);
	puts("listening");
	fflush(stdout);
	for (;;) {
		struct peer *client = next_event(&offer);

		if (!client)
			continue;
		if (is_newer(&offer, &kept))
			kept = offer;
		send_entry(client, kept);
	}
}

/* Waits until a majority holds the offer or something newer, and returns the newest of those. */
static struct entry offer_to_majority(struct entry offer, int replicas)
{
	for (;;) {
		struct entry newest = offer, answer;
		struct peer *peer;
		int holders = 0;

		for (peer = peers; peer < peers + replicas; peer++) {
			if (peer->has_answered && !is_newer(&offer, &peer->answer)) {
				holders++;
				if (is_newer(&peer->answer, &newest))
					newest = peer->answer;
			} else if (peer->awaits_offer) {
				peer->awaits_offer = false;
				send_entry(peer, offer);
			}
		}
		if (holders > replicas / 2)
			return newest;
		peer = next_event(&answer);
		if (peer) {
			peer->answer = answer;
			peer->has_answered = peer->awaits_offer = true;
		}
	}
}

static void give_up(int signal_number)
{
	static const char message[] = "register: no majority answered in time\n";

	(void)signal_number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(1);
}

/* Any two majorities share a replica, so this sees every put that has finished. */
static struct entry find_newest(char **addresses, int replicas)
{
	const char *timeout = getenv("REGISTER_TIMEOUT");
	int seconds = timeout ? strtol(timeout, NULL, 10) : 3;

	if (seconds < 1)
		errx(2, "REGISTER_TIMEOUT must be a number of seconds, from 1");
	if (replicas > MAX_PEERS)
		errx(2, "there can be at most %d replicas", MAX_PEERS);
	signal(SIGALRM, give_up);
	alarm(seconds);
	for (int i = 0; i < replicas; i++) {
		struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };

		if (inet_pton(AF_INET, addresses[i], &address.sin_addr) != 1)
			errx(2, "%s is not an IPv4 address", addresses[i]);
		for (int earlier = 0; earlier < i; earlier++)
			if (!strcmp(addresses[earlier], addresses[i]))
				errx(2, "%s would be counted twice", addresses[i]);
		if (rdma_create_id(channel, &peers[i].id, &peers[i], RDMA_PS_TCP))
			err(1, "rdma_create_id");
		if (rdma_resolve_addr(peers[i].id, NULL, (struct sockaddr *)&address, RESOLVE_MS))
			hang_up(&peers[i]);
	}
	/* An offer of version 0 changes nothing. */
	return offer_to_majority((struct entry){ 0 }, replicas);
}

static void put(const char *value, char **addresses, int replicas)
{
	struct entry entry = { 0 };

	if (snprintf(entry.value, sizeof(entry.value), "%s", value) >= (int)sizeof(entry.value))
		errx(2, "a value has at most %zu bytes", sizeof(entry.value) - 1);
	if (getentropy(&entry.version.writer, sizeof(entry.version.writer)))
		err(1, "getentropy");
	entry.version.count = htobe64(be64toh(find_newest(addresses, replicas).version.count) + 1);
	offer_to_majority(entry, replicas);
}

static void get(char **addresses, int replicas)
{
	struct entry newest = find_newest(addresses, replicas);

	/* Its writer may have reached only a minority, which the next get could miss. */
	offer_to_majority(newest, replicas);
	printf("%.*s\n", (int)sizeof(newest.value), newest.value);
}

int main(int argc, char **argv)
{
	channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	if (argc == 2 && !strcmp(argv[1], "serve"))
		serve();
	else if (argc > 3 && !strcmp(argv[1], "put"))
		put(argv[2], argv + 3, argc - 3);
	else if (argc > 2 && !strcmp(argv[1], "get"))
		get(argv + 2, argc - 2);
	else
		errx(2, "usage: register serve | put VALUE ADDRESS... | get ADDRESS...");
	return 0;
}
