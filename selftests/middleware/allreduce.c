/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sums vectors of many lengths over all ranks, in buffers that are mapped afresh each time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int rank, ranks, wrong = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int count = 1; count <= 1 << 20; count *= 4) {
		long *values = calloc(count, sizeof(*values));

		if (!values)
			abort();
		for (long i = 0; i < count; i++)
			values[i] = (i + count) * (rank + 1);
		MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		for (long i = 0; i < count; i++)
			wrong += values[i] != (i + count) * ranks * (ranks + 1) / 2;
		free(values);
	}
	printf("rank %d of %d: %s\n", rank, ranks, wrong ? "wrong" : "right");
	MPI_Finalize();
	return wrong != 0;
}
