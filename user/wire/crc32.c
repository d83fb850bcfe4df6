/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * ISA-L does the CRC, but it cannot copy in the same pass, and it has nothing between 128-bit and
 * 512-bit vectors. So long runs are first folded down to one block here, 256 bits at a time.
 */
#include "wire/crc32.h"

#include <isa-l/crc.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum {
	LANES = 4,
	BLOCK = LANES * sizeof(__m256i),
	SHORTEST_FOLD = 4 * BLOCK
};

/* Copies too, unless to is NULL. */
static __attribute__((target("avx2,vpclmulqdq"))) uint32_t fold(uint32_t crc, __m256i *to,
								const __m256i *from, size_t blocks)
{
	/* x^(1024 + 32) and x^(1024 - 32) modulo the polynomial, reflected: they move a lane one
	 * block on. */
	const __m256i factors =
		_mm256_setr_epi64x(0x1e88ef372, 0x14a7fe880, 0x1e88ef372, 0x14a7fe880);
	__m256i carried[LANES] = { _mm256_setr_epi32((int)~crc, 0, 0, 0, 0, 0, 0, 0) };
	__m256i sums[LANES], last[LANES];

	do {
#pragma GCC unroll 4
		for (int i = 0; i < LANES; i++) {
			__m256i bytes = _mm256_loadu_si256(from++);

			/* Keeps the compiler from loading it a second time. */
			__asm__("" : "+x"(bytes));
			if (to)
				_mm256_storeu_si256(to++, bytes);
			sums[i] = bytes ^ carried[i];
			carried[i] = _mm256_clmulepi64_epi128(sums[i], factors, 0x00) ^
				     _mm256_clmulepi64_epi128(sums[i], factors, 0x11);
		}
	} while (--blocks);

	memcpy(last, sums, sizeof(last));
	return crc32_gzip_refl(UINT32_MAX, (const uint8_t *)last, sizeof(last));
}

/* Returns how many bytes it took. */
static size_t fold_start(uint32_t *crc, void *to, const void *from, size_t size)
{
	if (size < SHORTEST_FOLD || !__builtin_cpu_supports("vpclmulqdq") ||
	    !__builtin_cpu_supports("avx2"))
		return 0;
	*crc = fold(*crc, to, from, size / BLOCK);
	return size - size % BLOCK;
}
#else
#define fold_start(crc, to, from, size) 0
#endif

uint32_t crc32_add(uint32_t crc, const void *bytes, size_t size)
{
	size_t done = fold_start(&crc, NULL, bytes, size);

	return done == size ? crc
			    : crc32_gzip_refl(crc, (const uint8_t *)bytes + done, size - done);
}

uint32_t crc32_add_and_copy(uint32_t crc, void *to, const void *from, size_t size)
{
	size_t done = fold_start(&crc, to, from, size);

	if (done == size)
		return crc;
	return crc32_gzip_refl(
		crc, memcpy((uint8_t *)to + done, (const uint8_t *)from + done, size - done),
		size - done);
}

/* Polynomials are reflected: the top bit is x^0. */
#define POLYNOMIAL 0xedb88320U
#define ONE 0x80000000U
#define ONE_OVER_X (POLYNOMIAL << 1 | 1)

uint32_t crc32_multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1) {
		product ^= a & ONE ? b : 0;
		b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
	}
	return product;
}

uint32_t crc32_rewinding_factor(size_t distance)
{
	uint32_t factor = ONE, square = ONE_OVER_X;

	for (size_t bits = distance * NBBY; bits; bits >>= 1) {
		if (bits & 1)
			factor = crc32_multiply(factor, square);
		square = crc32_multiply(square, square);
	}
	return factor;
}
