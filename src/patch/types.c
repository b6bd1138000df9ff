/* SPDX-License-Identifier: MIT */
/* Numbers, pointers and strings are recorded. Other types only take up places. */
#include "patch/types.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

#include "patch/arguments.h"

#define NESTING_MAX 16

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number
                                                                                      : fallback;
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static Dwarf_Word size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : UINT32_MAX;
}

static bool name_starts(Dwarf_Die *die, const char *start)
{
    return dwarf_diename(die) && g_str_has_prefix(dwarf_diename(die), start);
}

static bool is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type ||
           dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

static bool is_record(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type ||
           dwarf_tag(type) == DW_TAG_union_type;
}

static bool is_field(Dwarf_Die *die)
{
    return (dwarf_tag(die) == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration)) ||
           dwarf_tag(die) == DW_TAG_inheritance;
}

/* libstdc++'s std::string starts with its pointer and its length. libc++'s has 24 bytes. */
static bool is_string_object(Dwarf_Die *type)
{
    return is_record(type) && name_starts(type, "basic_string<char,") && size_of(type) == 32;
}

static bool may_copy_itself(Dwarf_Die *method, Dwarf_Die *record)
{
    const char *name = dwarf_diename(method);
    const char *own = dwarf_diename(record);
    Dwarf_Die parameter, type;

    if (number_of(method, DW_AT_virtuality, 0) != 0)
        return true;
    if (!name || dwarf_hasattr(method, DW_AT_artificial) ||
        number_of(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
        return false;
    /* A destructor; or a constructor whose parameter after `this` is a reference. */
    return name[0] == '~' ||
           (own && strlen(name) == strcspn(own, "<") && g_str_has_prefix(own, name) &&
            dwarf_child(method, &parameter) == 0 && dwarf_siblingof(&parameter, &parameter) == 0 &&
            type_of(&parameter, &type) && is_pointer(&type) &&
            dwarf_tag(&type) != DW_TAG_pointer_type);
}

/* Notes which of the first two words hold an integer. False if the ABI's answer is not plain. */
static bool classify(Dwarf_Die *type, Dwarf_Word offset, bool has_integer[2], int nesting)
{
    Dwarf_Word size = size_of(type);
    Dwarf_Word encoding = number_of(type, DW_AT_encoding, DW_ATE_unsigned);
    Dwarf_Die child, inner;

    if (nesting > NESTING_MAX || size == UINT32_MAX || dwarf_hasattr(type, DW_AT_GNU_vector))
        return false;
    if (dwarf_tag(type) == DW_TAG_array_type) {
        bool ok = type_of(type, &inner);
        Dwarf_Word step = ok ? MAX(size_of(&inner), 1) : 1;
        for (Dwarf_Word at = 0; ok && at < MIN(size, 16); at += step)
            ok = classify(&inner, offset + at, has_integer, nesting + 1);
        return ok;
    }
    if (!is_record(type)) {
        if (offset < 16 && encoding != DW_ATE_float)
            has_integer[offset / 8] = true;
        return size > 0 && size <= 8 && offset % size == 0 && encoding != DW_ATE_complex_float;
    }

    bool is_by_value = number_of(type, DW_AT_calling_convention, 0) == DW_CC_pass_by_value;
    for (int at_end = dwarf_child(type, &child); !at_end;
         at_end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_subprogram && !is_by_value && may_copy_itself(&child, type))
            return false;
        Dwarf_Word place = number_of(&child, DW_AT_data_member_location,
                                     number_of(&child, DW_AT_data_bit_offset, 0) / 64 * 8);
        if (is_field(&child) && !(type_of(&child, &inner) &&
                                  classify(&inner, offset + place, has_integer, nesting + 1)))
            return false;
    }
    return true;
}

static bool find_pointer_word(Dwarf_Die *record, uint32_t *word)
{
    Dwarf_Die child, type;

    for (int at_end = dwarf_child(record, &child); !at_end;
         at_end = dwarf_siblingof(&child, &child)) {
        if (is_field(&child) && type_of(&child, &type) && is_pointer(&type)) {
            *word = number_of(&child, DW_AT_data_member_location, 0) != 0;
            return true;
        }
    }
    return false;
}

static pz_passed_type of_record(Dwarf_Die *type, bool is_rust)
{
    Dwarf_Word size = size_of(type);
    pz_passed_type passed = {PZ_PASSED_IN_REGISTERS, (uint32_t)(size + 7) / 8};
    bool has_integer[2] = {false, false};

    if (size == 16 && find_pointer_word(type, &passed.pointer_word) &&
        (name_starts(type, "basic_string_view<char,") ||
         g_strcmp0(dwarf_diename(type), "&str") == 0)) {
        passed.is_recorded = true;
        passed.value.form = PZ_FORM_COUNTED_STRING;
        return passed;
    }
    if (is_string_object(type))
        return (pz_passed_type){PZ_PASSED_BY_ADDRESS, 1, .is_recorded = true,
                                .value.form = PZ_FORM_STRING_OBJECT};
    if (number_of(type, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference)
        return (pz_passed_type){PZ_PASSED_BY_ADDRESS, 1};
    /* An empty class has one byte, and takes no place. */
    if (is_rust || size == UINT32_MAX || !classify(type, 0, has_integer, 0) ||
        (size == 1 && !has_integer[0]) || dwarf_hasattr(type, DW_AT_alignment))
        return (pz_passed_type){PZ_PASSED_SOMEHOW, passed.words};
    passed.passing = size > 16 ? PZ_PASSED_ON_STACK : PZ_PASSED_IN_REGISTERS;
    passed.is_real[0] = !has_integer[0];
    passed.is_real[1] = !has_integer[1];
    return passed;
}

static pz_passed_type of_pointer(Dwarf_Die *type)
{
    pz_passed_type passed = {PZ_PASSED_IN_REGISTERS, 1, .is_recorded = true};
    Dwarf_Die target;
    bool has_target = type_of(type, &target);

    if (has_target && dwarf_tag(type) == DW_TAG_pointer_type &&
        dwarf_tag(&target) == DW_TAG_base_type && size_of(&target) == 1 &&
        g_strcmp0(dwarf_diename(&target), "char") == 0)
        passed.value.form = PZ_FORM_C_STRING;
    else if (has_target && dwarf_tag(type) != DW_TAG_pointer_type && is_string_object(&target))
        passed.value.form = PZ_FORM_STRING_OBJECT;
    else
        passed.conversion = "%p";
    return passed;
}

static pz_passed_type of_number(Dwarf_Die *type)
{
    Dwarf_Die base = *type;
    Dwarf_Word size = size_of(type);

    if (dwarf_tag(type) == DW_TAG_enumeration_type && !type_of(type, &base))
        base = *type;

    Dwarf_Word encoding = number_of(&base, DW_AT_encoding, DW_ATE_signed);
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (size == 0)
        return (pz_passed_type){PZ_PASSED_IN_REGISTERS, 0};
    if (encoding == DW_ATE_float && (size == 4 || size == 8))
        return (pz_passed_type){PZ_PASSED_IN_REGISTERS,
                                1,
                                {true},
                                .is_recorded = true,
                                .value.form = size == 4 ? PZ_FORM_FLOAT : PZ_FORM_DOUBLE};
    if (encoding == DW_ATE_float && name_starts(type, "long double"))
        return (pz_passed_type){PZ_PASSED_ON_STACK, 2, .needs_16_bytes_alignment = true};
    if (size > 8 || encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
        encoding == DW_ATE_decimal_float)
        return (pz_passed_type){PZ_PASSED_SOMEHOW, 2};
    return (pz_passed_type){PZ_PASSED_IN_REGISTERS, 1, .is_recorded = true,
                            .conversion = pz_integer_conversion(size, is_signed)};
}

pz_passed_type pz_passed_type_of(Dwarf_Die *owner, bool is_rust)
{
    Dwarf_Die type;

    if (!type_of(owner, &type))
        return (pz_passed_type){PZ_PASSED_IN_REGISTERS, 0};
    if (is_pointer(&type))
        return of_pointer(&type);
    if (is_record(&type))
        return of_record(&type, is_rust);
    if (dwarf_tag(&type) == DW_TAG_base_type || dwarf_tag(&type) == DW_TAG_enumeration_type)
        return of_number(&type);
    if (dwarf_hasattr(&type, DW_AT_GNU_vector) && size_of(&type) == 16)
        return (pz_passed_type){PZ_PASSED_IN_REGISTERS, 1, {true}, .is_vector = true};
    return (pz_passed_type){PZ_PASSED_SOMEHOW, 2};
}
