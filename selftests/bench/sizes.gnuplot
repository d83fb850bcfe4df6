# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Reads NAME.dat, with a size and a median on each line, and draws sizes.svg.
set terminal svg size 900,340 font "sans,12" background "white"
set output "sizes.svg"
set multiplot layout 1,2
set logscale x 2
set xtics ("64" 64, "1K" 1024, "16K" 16384, "256K" 262144, "1M" 1048576)
set xlabel "Message size, bytes"
set grid
set key top left
set style data linespoints
set ylabel "Bandwidth, Gb/s"
plot "xroce_bw.dat" title "xroce WRITE" lw 2 pt 7 ps 0.6, "ucx_bw.dat" title "UCX/TCP put" lw 2 pt 5 ps 0.6
set logscale y
set ylabel "Latency one way, µs"
plot "xroce_lat.dat" title "xroce SEND" lw 2 pt 7 ps 0.6, "ucx_lat.dat" title "UCX/TCP tag" lw 2 pt 5 ps 0.6
unset multiplot
