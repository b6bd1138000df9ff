/* SPDX-License-Identifier: MIT */
/* Python's values as typed arguments, and a cache of the sites that places in the code have. */
#include "binding.h"

enum {
    CACHE_SETS = 1024,
    CACHE_WAYS = 2,
    TYPE_BITS = 2
};

/* It holds references, so that no other object can take an address in its markup. */
typedef struct cached_site {
    pz_py_markup markup;
    uint32_t types;
    pz_site *site;
} cached_site;

static cached_site cache[CACHE_SETS][CACHE_WAYS];

void pz_py_locate(pz_py_markup *markup)
{
    PyFrameObject *frame = PyEval_GetFrame();

    markup->code = frame ? PyFrame_GetCode(frame) : NULL;
    markup->offset = frame ? PyFrame_GetLasti(frame) : -1;
    Py_XDECREF(markup->code); /* the frame keeps it */
}

/* Takes the reference. False, with no exception, if there is no object or no memory. */
static bool keep(PyObject *object, PyObject **texts)
{
    bool is_kept =
        object && (*texts || (*texts = PyList_New(0))) && PyList_Append(*texts, object) == 0;

    Py_XDECREF(object);
    if (!is_kept)
        PyErr_Clear();
    return is_kept;
}

static pz_string string_of(PyObject *text, PyObject **texts)
{
    Py_ssize_t bytes = 0;
    const char *utf8 = text ? PyUnicode_AsUTF8AndSize(text, &bytes) : NULL;

    if (utf8 || !text)
        return (pz_string){utf8, (size_t)bytes};
    /* A file's name may have lone surrogates. */
    PyErr_Clear();
    PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
    return keep(encoded, texts)
               ? (pz_string){PyBytes_AS_STRING(encoded), (size_t)PyBytes_GET_SIZE(encoded)}
               : (pz_string){0};
}

static bool convert_integer(PyObject *object, pz_datum *datum, pz_type *type)
{
    int overflow = 0;

    datum->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    *type = overflow ? PZ_TYPE_UINT : PZ_TYPE_INT;
    if (overflow) {
        PyObject *number = PyNumber_Index(object);
        datum->uint = number ? PyLong_AsUnsignedLongLong(number) : UINT64_MAX;
        Py_XDECREF(number);
    }
    if (datum->integer != -1 || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return false;
}

static pz_type convert(PyObject *object, pz_datum *datum, PyObject **texts)
{
    pz_type type = PZ_TYPE_STRING;

    if (PyUnicode_Check(object)) {
        datum->string = string_of(object, texts);
        return PZ_TYPE_STRING;
    }
    if ((PyLong_Check(object) || PyIndex_Check(object)) && convert_integer(object, datum, &type))
        return type;
    if (PyFloat_Check(object)) {
        datum->real = PyFloat_AS_DOUBLE(object);
        return PZ_TYPE_DOUBLE;
    }
    /* A program must not fail only because it is recorded. */
    PyObject *text = PyObject_Str(object);
    const char *type_name = Py_TYPE(object)->tp_name;
    datum->string =
        keep(text, texts) ? string_of(text, texts) : (pz_string){type_name, strlen(type_name)};
    return PZ_TYPE_STRING;
}

static Py_ssize_t count_of(PyObject *keywords)
{
    return keywords ? PyTuple_GET_SIZE(keywords) : 0;
}

static bool is_same_text(PyObject *a, PyObject *b)
{
    return a == b || (a && b && PyUnicode_Compare(a, b) == 0);
}

static bool is_same(const pz_py_markup *a, const pz_py_markup *b)
{
    if (a->code != b->code || a->offset != b->offset || a->kind != b->kind ||
        !is_same_text(a->name, b->name) || count_of(a->keywords) != count_of(b->keywords))
        return false;
    for (Py_ssize_t i = 0; a->keywords != b->keywords && i < count_of(a->keywords); i++) {
        if (!is_same_text(PyTuple_GET_ITEM(a->keywords, i), PyTuple_GET_ITEM(b->keywords, i)))
            return false;
    }
    return true;
}

Py_NO_INLINE static pz_site *make_site(const pz_py_markup *markup, uint32_t types, PyObject **texts)
{
    pz_argument_spec arguments[PZ_SITE_ARGUMENTS_MAX];
    pz_site_spec spec = {sizeof spec, markup->kind, .name = string_of(markup->name, texts),
                         .arguments = arguments,
                         .argument_count = (size_t)count_of(markup->keywords)};

    for (size_t i = 0; i < spec.argument_count; i++)
        arguments[i] = (pz_argument_spec){string_of(PyTuple_GET_ITEM(markup->keywords, i), texts),
                                          types >> (TYPE_BITS * i) & ((1U << TYPE_BITS) - 1)};
    if (markup->code) {
        int line = PyCode_Addr2Line(markup->code, markup->offset);
        spec.line = line > 0 ? (uint32_t)line : 0;
        spec.function = string_of(markup->code->co_qualname, texts);
        spec.file = string_of(markup->code->co_filename, texts);
    }
    return pz_site_make(&spec);
}

static void remember(cached_site set[CACHE_WAYS], cached_site added)
{
    pz_py_markup dropped = set[CACHE_WAYS - 1].markup;

    memmove(set + 1, set, (CACHE_WAYS - 1) * sizeof *set);
    set[0] = added;
    Py_XINCREF(added.markup.name);
    Py_XINCREF(added.markup.keywords);
    Py_XINCREF(added.markup.code);
    /* Last, since freeing an object can run any code. */
    Py_XDECREF(dropped.name);
    Py_XDECREF(dropped.keywords);
    Py_XDECREF(dropped.code);
}

static uint64_t hash_of(PyObject *name)
{
    Py_hash_t known = name ? ((PyASCIIObject *)name)->hash : 0;

    return (uint64_t)(known != -1 ? known : PyUnicode_Type.tp_hash(name));
}

pz_site *pz_py_site(const pz_py_markup *markup, PyObject *const *objects, pz_py_values *values)
{
    uint32_t types = 0;

    values->texts = NULL;
    for (Py_ssize_t i = 0; i < count_of(markup->keywords); i++)
        types |= (uint32_t)convert(objects[i], &values->data[i], &values->texts) << (TYPE_BITS * i);

    uint64_t hash =
        (uintptr_t)markup->code + ((uint64_t)markup->offset << 20) + types + hash_of(markup->name);
    cached_site *set = cache[(hash * UINT64_C(0x9e3779b97f4a7c15) >> 40) % CACHE_SETS];
    for (const cached_site *old = set; old < set + CACHE_WAYS; old++) {
        if (old->site && old->types == types && is_same(&old->markup, markup))
            return old->site;
    }
    pz_site *site = make_site(markup, types, &values->texts);
    remember(set, (cached_site){*markup, types, site});
    return site;
}
