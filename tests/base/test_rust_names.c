/* SPDX-License-Identifier: MIT */
/* Whose a Rust function is, and what people call it. */
#include "support/testing.h"

#include "base/rust_names.h"

static const struct {
    const char *demangled, *unwrapped;
    bool is_library;
} names[] = {{"shop::handle", "shop::handle", false},
             {"std_extra::run", "std_extra::run", false},
             {"core::slice::sort::quicksort", "core::slice::sort::quicksort", true},
             {"<std::sys::sync::Mutex>::lock", "std::sys::sync::Mutex::lock", true},
             {"<shop::Cart<u8> as core::fmt::Debug>::fmt", "shop::Cart<u8>::fmt", false},
             {"<alloc::vec::Vec<T> as shop::Priced>::total", "alloc::vec::Vec<T>::total", false},
             {"<alloc::vec::Vec<shop::Cart> as core::ops::Drop>::drop",
              "alloc::vec::Vec<shop::Cart>::drop", true},
             {"<&mut shop::Cart as core::fmt::Debug>::fmt", "&mut shop::Cart::fmt", false},
             {"<T as alloc::string::ToString>::to_string", "T::to_string", true},
             {"<fn() -> u8 as shop::Job>::run", "fn() -> u8::run", false},
             {"<[u8]>::to_vec", "[u8]::to_vec", true},
             {"<module>", "<module>", false},
             {"<never closed", "<never closed", false},
             {"", "", false}};

static void names_are_unwrapped_and_judged(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) name = g_string_new(names[i].demangled);
        pz_rust_name_unwrap(name);
        assert_string_equal(name->str, names[i].unwrapped);
        if (pz_rust_name_is_library(names[i].demangled) != names[i].is_library)
            fail_msg("%s is misjudged", names[i].demangled);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_are_unwrapped_and_judged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
