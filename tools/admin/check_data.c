// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A job's test buffer. Both ends compute the data of the nth transfer from the seed and n. The
 * source fills its buffer with that data, and the sink with its complement. So a byte that is
 * wrong, missing, or written past the transfer's end differs from what the sink expects.
 */
#include <endian.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <linux/capability.h>

#include "check.h"

/* The buffer starts at an odd address inside a page, and has spare bytes after its end. */
#define OFFSET		1001
#define SPARE		64

/* A job pins its buffer, a QP and a CQ. With 64 KiB pages that is still less than this. */
#define MEMLOCK_KIB	1024

static uint64_t *expected;
static uint8_t *buffer;
static size_t capacity;

/* The buffer has its pages to itself, because an MR of stock RDS exposes whole pages. */
uint8_t *alloc_buffer(size_t size)
{
	uint8_t *pages;

	capacity = size + SPARE;
	expected = malloc(capacity + sizeof(*expected));
	pages = mmap(NULL, OFFSET + capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	if (!expected || pages == MAP_FAILED)
		fail("out of memory");
	buffer = pages + OFFSET;
	return buffer;
}

/* Both ends call this once before each transfer. */
void prepare_buffer(bool is_source)
{
	static uint64_t state;

	for (size_t i = 0; i * sizeof(*expected) < capacity; i++) {
		state = state * 6364136223846793005 + (job->seed | 1);
		expected[i] = htole64(state ^ state >> 32);
	}
	for (size_t i = 0; i < capacity; i++)
		buffer[i] = ((uint8_t *)expected)[i] ^ (is_source ? 0 : 0xff);
}

/* The sink calls this once @size bytes have arrived. */
void verify_buffer(size_t size)
{
	for (size_t i = 0; i < capacity; i++) {
		uint8_t wanted = ((uint8_t *)expected)[i] ^ (i < size ? 0 : 0xff);

		if (buffer[i] != wanted)
			fail("byte %zu%s is 0x%02x, and should be 0x%02x", i,
			     i < size ? "" : ", past the end,", buffer[i], wanted);
	}
}

static bool may_exceed_memlock(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

/* @call, which pins memory, has set errno. A low RLIMIT_MEMLOCK is not the adapter's failure. */
_Noreturn void fail_to_pin(const char *call)
{
	int error = errno;
	struct rlimit limit;

	if ((error == ENOMEM || error == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur / 1024 < MEMLOCK_KIB && !may_exceed_memlock())
		skip("RLIMIT_MEMLOCK is only %u KiB: run as root, or after ulimit -l %u",
		     (unsigned int)(limit.rlim_cur / 1024), MEMLOCK_KIB);
	fail("%s: %s", call, strerror(error));
}
