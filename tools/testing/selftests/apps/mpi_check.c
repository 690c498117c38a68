// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each rank sends messages of 4 bytes to 1 MiB to the next, and checks every word that it gets
 * from the last. Two collectives follow. A rank then prints its host and the bytes that it sent.
 */
#include <mpi.h>
#include <stdio.h>

#define WORDS	(1 << 18)

static unsigned int out[WORDS], in[WORDS];
static int rank, ranks;

static unsigned int word(int sender, int count, int index)
{
	return (index + count) * 2654435761U + sender;
}

static void expect(const char *step, int index, unsigned int wanted)
{
	if (in[index] == wanted)
		return;
	fprintf(stderr, "rank %d, %s: word %d is %#x, not %#x\n", rank, step, index, in[index],
		wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(int count)
{
	for (int i = 0; i < count; i++) {
		out[i] = word(rank, count, i);
		in[i] = 0;
	}
}

static void pass_on(int count)
{
	int next = (rank + 1) % ranks, last = (rank + ranks - 1) % ranks;

	fill(count);
	MPI_Sendrecv(out, count, MPI_UNSIGNED, next, 0, in, count, MPI_UNSIGNED, last, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < count; i++)
		expect("MPI_Sendrecv", i, word(last, count, i));
}

static void reduce(int count)
{
	fill(count);
	MPI_Allreduce(out, in, count, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		expect("MPI_Allreduce", i, ranks * word(0, count, i) + ranks * (ranks - 1) / 2);
}

static void exchange(int count)
{
	fill(count * ranks);
	MPI_Alltoall(out, count, MPI_UNSIGNED, in, count, MPI_UNSIGNED, MPI_COMM_WORLD);
	for (int i = 0; i < count * ranks; i++)
		expect("MPI_Alltoall", i, word(i / count, count * ranks, rank * count + i % count));
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	size_t sent = 0;
	int length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Get_processor_name(host, &length);
	for (int count = 1; count <= WORDS; count *= 2) {
		pass_on(count);
		sent += count * sizeof(*out);
	}
	reduce(10000);
	exchange(10000);
	printf("rank %d on %s passed on %zu bytes\n", rank, host, sent);
	return MPI_Finalize();
}
