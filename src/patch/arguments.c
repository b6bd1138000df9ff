/* SPDX-License-Identifier: MIT */
/*
 * A parameter's place follows from the ABI, as long as the compiler is known to have kept to that.
 * Otherwise it is where DWARF says that it is at the first instruction.
 */
#include "patch/arguments.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "patch/types.h"

#define INTEGER_REGISTERS 6
#define REAL_REGISTERS 8
#define STACK_WORDS_MAX 4096
#define DWARF_XMM0 17
/* From this version on, LLVM marks a function whose parameters or result it has removed. */
#define CLANG_THAT_MARKS_CHANGES 15

const char *pz_integer_conversion(size_t bytes, bool is_signed)
{
    static const char *const conversions[][2] = {
        {"%hhu", "%hhd"}, {"%hu", "%hd"}, {"%u", "%d"}, {"%llu", "%lld"}};
    return conversions[(bytes > 1) + (bytes > 2) + (bytes > 4)][is_signed];
}

bool pz_value_list_add(pz_value_list *list, const char *name, pz_hook_value value,
                       const char *conversion)
{
    static const char *const conversions[] = {NULL, "%.15g", "%.7g", "%s", "%s", "%s"};
    bool is_string = value.form >= PZ_FORM_C_STRING;
    size_t used = strlen(list->format);
    char safe[PZ_FORMAT_NAME_BYTES];

    if (list->count == PZ_SITE_ARGUMENTS_MAX ||
        (is_string && list->string_count == PZ_VALUE_STRINGS_MAX))
        return false;
    g_strlcpy(safe, name ? name : "", sizeof safe);
    g_strcanon(safe, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
    g_snprintf(list->format + used, sizeof list->format - used, "%s%s%s%s", used ? " " : "", safe,
               *safe ? "=" : "",
               value.form == PZ_FORM_INTEGER ? conversion : conversions[value.form]);
    list->values[list->count++] = value;
    list->string_count += is_string;
    return true;
}

uint16_t pz_take_argument_place(pz_argument_places *places, bool is_real)
{
    if (is_real && places->reals < REAL_REGISTERS)
        return PZ_PLACE_XMM0 + places->reals++;
    if (!is_real && places->integers < INTEGER_REGISTERS)
        return PZ_PLACE_RDI + places->integers++;
    return PZ_PLACE_STACK + places->stack_words++;
}

typedef struct reading {
    uint64_t address;
    bool is_rust, is_gcc;
    bool follows_abi; /* so far */
    pz_argument_places taken;
    pz_value_list *out;
} reading;

static bool place_by_abi(reading *r, const pz_passed_type *type, uint16_t places[2])
{
    uint32_t reals = type->words > 2 ? 0 : type->is_real[0] + (type->words > 1 && type->is_real[1]);

    if (type->passing == PZ_PASSED_SOMEHOW || r->taken.stack_words + type->words > STACK_WORDS_MAX)
        return false;

    /* Two words go into registers together or not at all. */
    bool is_on_stack = type->passing == PZ_PASSED_ON_STACK ||
                       r->taken.reals + reals > REAL_REGISTERS ||
                       r->taken.integers + type->words - reals > INTEGER_REGISTERS;
    if (!is_on_stack) {
        for (uint32_t i = 0; i < type->words; i++)
            places[i] = pz_take_argument_place(&r->taken, type->is_real[i]);
        return true;
    }
    r->taken.stack_words += type->needs_16_bytes_alignment && r->taken.stack_words % 2;
    places[0] = PZ_PLACE_STACK + r->taken.stack_words;
    places[1] = places[0] + 1;
    r->taken.stack_words += type->words;
    /* Rust may split a pair between a register and the stack. */
    return !type->is_vector && (!r->is_rust || type->words == 1);
}

static bool place_of_register(const Dwarf_Op *op, bool is_real, uint16_t *place)
{
    static const uint16_t by_number[] = {
        0, PZ_PLACE_RDX, PZ_PLACE_RCX, 0, PZ_PLACE_RSI, PZ_PLACE_RDI, 0,
        0, PZ_PLACE_R8,  PZ_PLACE_R9};
    const unsigned for_arguments = 1 << 1 | 1 << 2 | 1 << 4 | 1 << 5 | 1 << 8 | 1 << 9;
    unsigned number = op->atom - (unsigned)DW_OP_reg0;

    if (is_real && number - DWARF_XMM0 < REAL_REGISTERS)
        *place = (uint16_t)(PZ_PLACE_XMM0 + number - DWARF_XMM0);
    else if (!is_real && number < G_N_ELEMENTS(by_number) && for_arguments >> number & 1)
        *place = by_number[number];
    else
        return false;
    return true;
}

static bool place_by_location(const reading *r, Dwarf_Die *parameter, const pz_passed_type *type,
                              uint16_t places[2])
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(parameter, DW_AT_location, &location) ||
        dwarf_getlocation_addr(&location, r->address, &ops, &count, 1) != 1 ||
        type->passing != PZ_PASSED_IN_REGISTERS)
        return false;
    if (type->words == 1)
        return count == 1 && place_of_register(&ops[0], type->is_real[0], &places[0]);
    return count == 4 && ops[1].atom == DW_OP_piece && ops[1].number == 8 &&
           ops[3].atom == DW_OP_piece && place_of_register(&ops[0], false, &places[0]) &&
           place_of_register(&ops[2], false, &places[1]);
}

static void add(pz_value_list *list, const char *name, const pz_passed_type *type,
                const uint16_t places[2])
{
    pz_hook_value value = type->value;

    value.place = places[type->pointer_word];
    value.length_place = places[!type->pointer_word];
    pz_value_list_add(list, name, value, type->conversion);
}

static void read_parameters(reading *r, Dwarf_Die *parent)
{
    Dwarf_Die parameter;

    for (int at_end = dwarf_child(parent, &parameter); !at_end;
         at_end = dwarf_siblingof(&parameter, &parameter)) {
        if (dwarf_tag(&parameter) == DW_TAG_GNU_formal_parameter_pack &&
            dwarf_tag(parent) == DW_TAG_subprogram)
            read_parameters(r, &parameter);
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;

        pz_passed_type type = pz_passed_type_of(&parameter, r->is_rust);
        uint16_t places[2] = {0};
        /* GCC renames what it changes. LLVM drops a parameter that is nowhere, or passes nothing.
         */
        r->follows_abi = r->follows_abi &&
                         (r->is_gcc || dwarf_hasattr(&parameter, DW_AT_location)) &&
                         place_by_abi(r, &type, places);

        uint16_t located[2] = {0};
        bool is_located = type.is_recorded && (r->is_rust || !r->follows_abi) &&
                          place_by_location(r, &parameter, &type, located);
        if (type.is_recorded && (is_located || r->follows_abi))
            add(r->out, dwarf_diename(&parameter), &type, is_located ? located : places);
    }
}

static bool is_flagged(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    bool flag = false;

    dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag);
    return flag;
}

static bool has_usual_convention(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word convention = DW_CC_normal;

    dwarf_formudata(dwarf_attr_integrate(function, DW_AT_calling_convention, &attribute),
                    &convention);
    return convention == DW_CC_normal;
}

static bool may_have_lost_result(Dwarf_Die *function, const char *producer)
{
    const char *version = strstr(producer, "clang version ");

    return version &&
           strtol(version + strlen("clang version "), NULL, 10) < CLANG_THAT_MARKS_CHANGES &&
           !is_flagged(function, DW_AT_external) &&
           (is_flagged(function, DW_AT_call_all_calls) ||
            is_flagged(function, DW_AT_GNU_all_call_sites));
}

static bool is_c_family(int language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
           language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14 || (language >= 0x2a && language <= 0x2c);
}

void pz_call_values_read(Dwarf_Die *function, uint64_t address, bool is_clone, pz_call_values *out)
{
    Dwarf_Die unit;
    Dwarf_Attribute attribute;

    if (!dwarf_diecu(function, &unit, NULL, NULL))
        return;

    const char *producer =
        dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_producer, &attribute));
    reading r = {address, dwarf_srclang(&unit) == DW_LANG_Rust,
                 producer && g_str_has_prefix(producer, "GNU "), .out = &out->arguments};
    if (!r.is_rust && !is_c_family(dwarf_srclang(&unit)))
        return;

    pz_passed_type result = pz_passed_type_of(function, r.is_rust);
    bool is_unchanged = !is_clone && has_usual_convention(function);
    bool is_x87 = result.needs_16_bytes_alignment;
    r.follows_abi = is_unchanged && result.passing != PZ_PASSED_SOMEHOW;
    /* A large result's address is a hidden first argument, and is given back. */
    r.taken.integers = result.passing != PZ_PASSED_IN_REGISTERS && !is_x87;
    read_parameters(&r, function);
    if (is_unchanged && result.is_recorded &&
        !may_have_lost_result(function, producer ? producer : ""))
        add(&out->result, PZ_RESULT_NAME, &result,
            (const uint16_t[]){result.is_real[0] ? PZ_PLACE_XMM0 : PZ_PLACE_RAX, PZ_PLACE_RDX});
}
