// SPDX-License-Identifier: MIT
// Calls each function of the allocator that it is linked with, through that allocator's own header.
// It prints "SIZE NAME" for each block that it asks for, and frees them all. No two sizes are
// alike.
#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#elif defined(MIMALLOC)
#include <mimalloc.h>
extern "C" void *reallocf(void *, size_t);
extern "C" int reallocarr(void *, size_t, size_t);
extern "C" void vfree(void *);
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#endif

static size_t size = 10000;
static void *volatile block;
static void *place;
static const std::align_val_t aligned{256};
static const std::nothrow_t &nothrow = std::nothrow;
static volatile size_t too_much = SIZE_MAX / 4;

static void ask(const char *name)
{
    size += 6;
    std::printf("%zu %s\n", size, name);
}

static void check(bool condition)
{
    if (!condition)
        std::abort();
}

// Its length is one less than `size`.
static const char *text()
{
    static char letters[20000];
    std::memset(letters, 'a', size - 1);
    return letters;
}

#define MAKE(call) (ask(#call), check(block = (call)))
#define PAIR(call, release) (MAKE(call), release)
#define FREED(call) PAIR(call, std::free(block))
#define RESIZED(call) (MAKE(std::malloc(size)), FREED(call))

#define EVERY_FORM(take, give)                                                                     \
    PAIR(take(size), give(block));                                                                 \
    PAIR(take(size), give(block, size));                                                           \
    PAIR(take(size, nothrow), give(block, nothrow));                                               \
    PAIR(take(size, aligned), give(block, aligned));                                               \
    PAIR(take(size, aligned), give(block, size, aligned));                                         \
    PAIR(take(size, aligned, nothrow), give(block, aligned, nothrow))

static void use_the_standard()
{
    FREED(std::malloc(size));
    FREED(std::calloc(2, size / 2));
    FREED(memalign(256, size));
    FREED(aligned_alloc(256, size));
    FREED(posix_memalign(&place, 256, size) ? nullptr : place);
    FREED(valloc(size));
    FREED(strdup(text()));
    FREED(strndup(text(), size));
    RESIZED(std::realloc(block, size));
    RESIZED(reallocarray(block, 2, size / 2));
    EVERY_FORM(operator new, operator delete);
    EVERY_FORM(operator new[], operator delete[]);
}

// A call that fails leaves its block alone, and one that throws does not hide the calls after it.
static void run_out_of_memory()
{
    MAKE(std::malloc(size));
    check(!std::realloc(block, too_much) && !reallocarray(block, too_much, 8));
#ifdef MIMALLOC // built as C, its new aborts where it should throw
    std::free(block);
#else
    std::set_new_handler([] {
        std::free(block);
        std::set_new_handler(nullptr);
    });
    try {
        block = operator new(too_much);
        check(false);
    } catch (const std::bad_alloc &) {
    }
#endif
    FREED(std::malloc(size));
}

static void use_its_own()
{
#if defined(JEMALLOC)
    PAIR(mallocx(size, MALLOCX_ALIGN(256)), dallocx(block, 0));
    PAIR(std::malloc(size), sdallocx(block, size, 0));
    RESIZED(rallocx(block, size, 0));
    RESIZED(xallocx(block, size, 0, 0) >= size ? block : nullptr);
#elif defined(TCMALLOC)
    PAIR(tc_malloc(size), tc_free(block));
    PAIR(tc_malloc_skip_new_handler(size), tc_free_sized(block, size));
    PAIR(tc_calloc(2, size / 2), tc_cfree(block));
    FREED(tc_memalign(256, size));
    FREED(tc_posix_memalign(&place, 256, size) ? nullptr : place);
    FREED(tc_valloc(size));
    FREED(tc_pvalloc(size));
    RESIZED(tc_realloc(block, size));
#define TC_FORMS(take, give)                                                                       \
    PAIR(take(size), give(block));                                                                 \
    PAIR(take(size), give##_sized(block, size));                                                   \
    PAIR(take##_nothrow(size, nothrow), give##_nothrow(block, nothrow));                           \
    PAIR(take##_aligned(size, aligned), give##_aligned(block, aligned));                           \
    PAIR(take##_aligned(size, aligned), give##_sized_aligned(block, size, aligned));               \
    PAIR(take##_aligned_nothrow(size, aligned, nothrow),                                           \
         give##_aligned_nothrow(block, aligned, nothrow))
    TC_FORMS(tc_new, tc_delete);
    TC_FORMS(tc_newarray, tc_deletearray);
#elif defined(MIMALLOC)
    mi_heap_t *heap = mi_heap_new();
#define BOTH(how, name, ...) (how(mi_##name(__VA_ARGS__)), how(mi_heap_##name(heap, __VA_ARGS__)))
#define SIX(how, name, ...)                                                                        \
    (BOTH(how, name, __VA_ARGS__), BOTH(how, name##_aligned, __VA_ARGS__, 4096),                   \
     BOTH(how, name##_aligned_at, __VA_ARGS__, 4096, 16))
    SIX(FREED, malloc, size);
    SIX(FREED, zalloc, size);
    SIX(FREED, calloc, 2, size / 2);
    SIX(RESIZED, realloc, block, size);
    SIX(RESIZED, rezalloc, block, size);
    SIX(RESIZED, recalloc, block, 2, size / 2);
    BOTH(FREED, mallocn, 2, size / 2);
    BOTH(FREED, strdup, text());
    BOTH(FREED, strndup, text(), size);
    BOTH(RESIZED, reallocn, block, 2, size / 2);
    BOTH(RESIZED, reallocf, block, size);
    PAIR(mi_posix_memalign(&place, 256, size) ? nullptr : place, mi_free(block));
    PAIR(mi_memalign(256, size), mi_free_aligned(block, 256));
    PAIR(mi_aligned_alloc(2, size), mi_free_size_aligned(block, size, 2));
    PAIR(mi_valloc(size), mi_cfree(block));
    PAIR(mi_pvalloc(size), vfree(block));
    PAIR(mi_new(size), mi_free_size(block, size));
    FREED(mi_new_nothrow(size));
    FREED(mi_new_aligned(size, 4096));
    FREED(mi_new_aligned_nothrow(size, 4096));
    FREED(mi_new_n(2, size / 2));
    FREED(mi_heap_alloc_new(heap, size));
    FREED(mi_heap_alloc_new_n(heap, 2, size / 2));
    FREED(mi_mbsdup(reinterpret_cast<const unsigned char *>(text())));
    RESIZED(mi_new_realloc(block, size));
    RESIZED(mi_new_reallocn(block, 2, size / 2));
    RESIZED(mi_reallocarray(block, 2, size / 2));
    RESIZED(mi_aligned_recalloc(block, 2, size / 2, 256));
    RESIZED(mi_aligned_offset_recalloc(block, 2, size / 2, 256, 16));
    RESIZED(reallocf(block, size));
    RESIZED(reallocarr(&(place = block), 2, size / 2) ? nullptr : place);
    RESIZED(mi_reallocarr(&(place = block), 2, size / 2) ? nullptr : place);
    RESIZED(mi_expand(block, size));
    PAIR(mi_malloc(size), check(!mi_reallocf(block, too_much)));
    for (int i = 0; i < 8; i++) {
        MAKE(mi_heap_malloc(heap, size));
        MAKE(mi_heap_malloc_aligned(heap, size, 4096));
    }
    mi_heap_destroy(heap);
#endif
}

extern "C" int use_everything()
{
    use_the_standard();
    run_out_of_memory();
    use_its_own();
    return 0;
}

int main()
{
    return use_everything();
}
