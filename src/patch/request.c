/* SPDX-License-Identifier: MIT */
/* C++ has parameters in its names, so brackets state values only if they hold a conversion. */
#include "patch/request.h"

#include <string.h>

#include "wire/format.h"

static pz_value_form form_of(const pz_format_field *field, const char *text)
{
    if (field->type == PZ_FIELD_DOUBLE)
        return text[field->end - 2] == 'h' ? PZ_FORM_FLOAT : PZ_FORM_DOUBLE;
    return field->type == PZ_FIELD_STRING ? PZ_FORM_C_STRING : PZ_FORM_INTEGER;
}

static const char *conversion_of(const pz_format *format, const pz_format_field *field)
{
    bool is_int = format->parameters[field->parameter] <= PZ_PARAMETER_UNSIGNED;

    if (field->type == PZ_FIELD_POINTER)
        return "%p";
    return pz_integer_conversion(is_int ? MIN(field->bits, 32) / 8 : 8,
                                 field->type == PZ_FIELD_SIGNED);
}

static bool is_supported(const pz_format *format, const pz_format_field *field)
{
    uint8_t kind = format->parameters[field->parameter];
    return kind <= PZ_PARAMETER_STRING && kind != PZ_PARAMETER_LONG_DOUBLE &&
           field->width_parameter < 0 && field->precision_parameter < 0;
}

static pz_status read_values(const char *text, bool is_result, pz_value_list *out, pz_error *err)
{
    pz_format format;
    pz_argument_places places = {0};
    uint32_t conversions = 0;

    pz_format_parse(text, &format);
    for (const char *at = text; (at = strchr(at, '%')); at++)
        conversions++;
    for (uint32_t i = 0; i < format.field_count; i++) {
        const pz_format_field *field = &format.fields[i];
        pz_hook_value value = {.form = form_of(field, text)};
        bool is_real = field->type == PZ_FIELD_DOUBLE;

        value.place = !is_result ? pz_take_argument_place(&places, is_real)
                      : is_real  ? PZ_PLACE_XMM0
                                 : PZ_PLACE_RAX;
        conversions -= is_supported(&format, field) &&
                       pz_value_list_add(out, is_result ? PZ_RESULT_NAME : field->name, value,
                                         conversion_of(&format, field));
    }
    if (conversions > 0 || (is_result && format.field_count != 1))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "cannot record '%.200s'. Each value is one of %%d, %%u, %%ld, %%lu, %%zu, "
                       "%%p, %%s, %%f (double) and %%hf (float). There may be %d arguments, of "
                       "which %d are strings, and one result",
                       text, PZ_SITE_ARGUMENTS_MAX, PZ_VALUE_STRINGS_MAX);
    return PZ_OK;
}

/* Cuts the stated values off the end of `name`. */
static pz_status take_values(char *name, pz_request *request, pz_error *err)
{
    char *arrow = g_strrstr(name, "->");

    if (arrow && arrow[2 + strspn(arrow + 2, " ")] == '%') {
        request->has_values = true;
        PZ_TRY(read_values(g_strstrip(arrow + 2), true, &request->values.result, err));
        *arrow = 0;
    }

    char *open = strrchr(g_strchomp(name), '(');
    if (!open || !strchr(open, '%'))
        return PZ_OK;
    if (!g_str_has_suffix(open, ")"))
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%.200s' should end with ')' or '-> %%d'", open);
    request->has_values = true;
    open[strlen(open) - 1] = 0;
    *open = 0;
    return read_values(open + 1, false, &request->values.arguments, err);
}

static char *lone_colon(char *text)
{
    char *colon = strchr(text, ':');
    return colon && colon[1] != ':' && !memchr(text, '[', (size_t)(colon - text)) ? colon : NULL;
}

pz_status pz_request_parse(const char *text, pz_request *out, pz_error *err)
{
    g_autofree char *copy = g_strdup(text);
    char *colon = lone_colon(copy);
    char *name = colon ? colon + 1 : copy;

    *out = (pz_request){colon ? g_strndup(copy, (gsize)(colon - copy)) : NULL};

    pz_status status = take_values(name, out, err);
    out->name = g_strdup(g_strstrip(name));
    out->key = pz_without(name, " ");
    if (status == PZ_OK && !*out->key)
        status = pz_fail(err, PZ_ERR_ARGUMENT, "'%.200s' has no function's name", text);
    if (status != PZ_OK)
        pz_request_clear(out);
    return status;
}

void pz_request_clear(pz_request *request)
{
    g_free(request->library);
    g_free(request->name);
    g_free(request->key);
    *request = (pz_request){0};
}

bool pz_request_wants_module(const pz_request *request, const pz_binary *binary)
{
    if (!request->library)
        return true;

    /* A library goes by a link too, whose name is the start of its file's. */
    g_autofree char *file = g_path_get_basename(binary->path);
    g_autofree char *versioned = g_strconcat(request->library, ".*", NULL);
    return g_pattern_match_simple(request->library, file) ||
           g_pattern_match_simple(versioned, file) || strcmp(request->library, binary->path) == 0 ||
           (binary->alias && g_pattern_match_simple(request->library, binary->alias));
}

static bool fits_loosely(const char *key, const char *name)
{
    g_autofree char *tail = g_strconcat("*::", key, NULL);
    if (g_pattern_match_simple(tail, name))
        return true;
    if (!strchr(key, '(') || !strchr(name, '('))
        return false;

    g_autofree char *plain_tail = pz_without(tail, "const");
    g_autofree char *plain_name = pz_without(name, "const");
    return strcmp(plain_tail + strlen("*::"), plain_name) == 0 ||
           g_str_has_suffix(plain_name, plain_tail + 1);
}

pz_fit pz_request_fit(const pz_request *request, const pz_function_names *names)
{
    bool is_pattern = strchr(request->key, '*') != NULL;
    pz_fit best = PZ_FIT_NONE;

    for (size_t i = 0; i < G_N_ELEMENTS(names->keys) && names->keys[i]; i++) {
        const char *name = names->keys[i];

        if (strcmp(name, request->key) == 0)
            return names->is_part && i > 0 ? PZ_FIT_LOOSE : PZ_FIT_EXACT;
        /* Users do not mean a mangled name by a pattern, unless it is mangled too. */
        if (i == 0 && names->is_mangled && request->key[0] != '_')
            continue;
        if (is_pattern && g_pattern_match_simple(request->key, name))
            best = PZ_FIT_PATTERN;
        else if (best == PZ_FIT_NONE && names->is_mangled && fits_loosely(request->key, name))
            best = PZ_FIT_LOOSE;
    }
    return best;
}
