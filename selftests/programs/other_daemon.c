/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes the place of xroce0's socket, and answers as a daemon of version 0.0.1 would. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "programs/common/queue_pair.h"
#include "protocol/socket.h"

int main(void)
{
	static const struct xroce_reply refusal = { .version = "0.0.1", .error = EPROTO };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	done(protocol_path(address.sun_path, "xroce0", ".sock"));
	done(unlink(address.sun_path));
	done(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	done(listen(listener, 1));
	fputs("ready\n", stderr);
	for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
		if (recv(fd, &(char){ 0 }, 1, 0) > 0)
			protocol_send(fd, &refusal, offsetof(struct xroce_reply, device), NULL);
	err(1, "accept");
}
