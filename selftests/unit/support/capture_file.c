/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "capture_file.h"

#include <pcap/pcap.h>
#include <string.h>

size_t capture_file_read(const char *path, struct captured_frame *frames, size_t room)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	struct pcap_pkthdr *header;
	const u_char *bytes;
	size_t count;

	if (!file)
		return 0;
	for (count = 0; count < room && pcap_next_ex(file, &header, &bytes) == 1; count++) {
		frames[count].size = MIN(header->caplen, sizeof(frames->bytes));
		memcpy(frames[count].bytes, bytes, frames[count].size);
	}
	pcap_close(file);
	return count;
}
