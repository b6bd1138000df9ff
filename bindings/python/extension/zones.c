/* SPDX-License-Identifier: MIT */
/* zone(), and the object that it gives: a context manager that is also a decorator. */
#include "binding.h"

typedef struct zone_object {
    PyVarObject head;
    pz_py_markup markup; /* with no code, its place is wherever it is entered */
    pz_zone zone;
    bool is_open;
    PyObject *values[];
} zone_object;

enum {
    SPARE_VALUES_MAX = 4,
    SPARES_MAX = 16
};

/* Freed objects, by their count of values. Python's allocator would be a fifth of a zone's cost. */
static struct {
    size_t count;
    zone_object *items[SPARES_MAX];
} spares[SPARE_VALUES_MAX + 1];

static PyTypeObject zone_type;
static PyObject *exception_keywords;

static zone_object *allocate(Py_ssize_t count)
{
    if (count > SPARE_VALUES_MAX || spares[count].count == 0)
        return PyObject_GC_NewVar(zone_object, &zone_type, count);

    zone_object *self = spares[count].items[--spares[count].count];
    return (zone_object *)PyObject_Init((PyObject *)self, &zone_type);
}

static PyObject *new_zone(pz_py_markup markup, PyObject *const *values)
{
    Py_ssize_t count = markup.keywords ? PyTuple_GET_SIZE(markup.keywords) : 0;
    zone_object *self = allocate(count);
    bool may_be_in_cycle = false;

    if (!self)
        return NULL;
    self->markup = markup;
    self->zone = 0;
    self->is_open = false;
    Py_XINCREF(markup.name);
    Py_XINCREF(markup.keywords);
    Py_XINCREF(markup.code);
    for (Py_ssize_t i = 0; i < count; i++) {
        self->values[i] = Py_NewRef(values[i]);
        may_be_in_cycle |= PyType_IS_GC(Py_TYPE(values[i]));
    }
    if (may_be_in_cycle)
        PyObject_GC_Track(self);
    return (PyObject *)self;
}

static int zone_traverse(PyObject *object, visitproc visit, void *arg)
{
    for (Py_ssize_t i = 0; i < Py_SIZE(object); i++)
        Py_VISIT(((zone_object *)object)->values[i]);
    return 0;
}

static void zone_dealloc(PyObject *object)
{
    zone_object *self = (zone_object *)object;

    PyObject_GC_UnTrack(self);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_DECREF(self->values[i]);
    Py_XDECREF(self->markup.name);
    Py_XDECREF(self->markup.keywords);
    Py_XDECREF(self->markup.code);
    if (Py_SIZE(self) <= SPARE_VALUES_MAX && spares[Py_SIZE(self)].count < SPARES_MAX)
        spares[Py_SIZE(self)].items[spares[Py_SIZE(self)].count++] = self;
    else
        PyObject_GC_Del(self);
}

static PyObject *zone_enter(zone_object *self, PyObject *const *Py_UNUSED(arguments),
                            Py_ssize_t Py_UNUSED(count))
{
    if (self->is_open)
        return PyErr_Format(PyExc_RuntimeError,
                            "the zone %R is open already; call zone() for each use",
                            self->markup.name);
    self->is_open = true;
    if (PZ_ACTIVE_()) {
        pz_py_markup markup = self->markup;
        pz_py_values values;

        if (!markup.code)
            pz_py_locate(&markup);
        pz_site *site = pz_py_site(&markup, self->values, &values);
        self->zone =
            Py_SIZE(self) ? pz_zone_begin_with(site, values.data) : pz_inline_begin_at(site);
        Py_XDECREF(values.texts);
    }
    return Py_NewRef(self);
}

static void add_values(pz_zone zone, PyObject *keywords, PyObject *const *objects)
{
    pz_py_markup markup = {PZ_SITE_VALUES, .keywords = keywords};
    pz_py_values values;

    pz_zone_add(zone, pz_py_site(&markup, objects, &values), values.data);
    Py_XDECREF(values.texts);
}

static PyObject *zone_exit(zone_object *self, PyObject *const *arguments, Py_ssize_t count)
{
    /* A generator that is closed early has not failed. */
    if (self->zone && count > 0 && PyType_Check(arguments[0]) &&
        arguments[0] != PyExc_GeneratorExit) {
        PyObject *name = PyType_GetQualName((PyTypeObject *)arguments[0]);
        if (name)
            add_values(self->zone, exception_keywords, &name);
        Py_XDECREF(name);
        PyErr_Clear();
    }
    pz_inline_end(&self->zone);
    self->zone = 0;
    self->is_open = false;
    Py_RETURN_NONE;
}

static PyObject *set_values(pz_zone zone, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    if (count > 0)
        return PyErr_Format(PyExc_TypeError, "values are given as keyword arguments");
    if (!pz_py_check_keywords(keywords, PZ_SITE_ARGUMENTS_MAX))
        return NULL;
    if (zone && keywords && PZ_ACTIVE_())
        add_values(zone, keywords, arguments);
    Py_RETURN_NONE;
}

static PyObject *zone_set(zone_object *self, PyObject *const *arguments, Py_ssize_t count,
                          PyObject *keywords)
{
    return set_values(self->zone, arguments, count, keywords);
}

static PyObject *zone_at(zone_object *self, PyObject *code)
{
    pz_py_markup markup = self->markup;

    markup.code = PyCode_Check(code) ? (PyCodeObject *)code : NULL;
    markup.offset = -1;
    return new_zone(markup, self->values);
}

static PyObject *decorate(PyObject *function, PyObject *zone)
{
    PyObject *module = PyImport_ImportModule("perfzone._decorators");
    PyObject *wrapper =
        module ? PyObject_CallMethod(module, "decorate", "OO", function, zone) : NULL;

    Py_XDECREF(module);
    return wrapper;
}

static PyObject *zone_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", NULL};
    PyObject *function;

    return PyArg_ParseTupleAndKeywords(arguments, keywords, "O:zone", names, &function)
               ? decorate(function, self)
               : NULL;
}

static PyObject *zone(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                      PyObject *keywords)
{
    if (count == 1 && !keywords && !PyUnicode_Check(arguments[0]))
        return decorate(arguments[0], Py_None);
    if (!pz_py_check_name(arguments, count, 1) ||
        !pz_py_check_keywords(keywords, PZ_SITE_ARGUMENTS_MAX))
        return NULL;
    return new_zone((pz_py_markup){PZ_SITE_ZONE, arguments[0], keywords}, arguments + 1);
}

static PyObject *values(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                        PyObject *keywords)
{
    return set_values(PZ_INNERMOST_ZONE, arguments, count, keywords);
}

static PyMethodDef zone_methods[] = {
    {"__enter__", PZ_METHOD(zone_enter), METH_FASTCALL, NULL},
    {"__exit__", PZ_METHOD(zone_exit), METH_FASTCALL, NULL},
    {"set", PZ_METHOD(zone_set), METH_FASTCALL | METH_KEYWORDS,
     "set($self, /, **values)\n--\n\nAdd arguments to the zone while it is open."},
    {"_at", PZ_METHOD(zone_at), METH_O, "A copy whose place is the start of that code."},
    {0}};

static PyTypeObject zone_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone.Zone",
    .tp_doc = "What zone() gives: a context manager, or a decorator.",
    .tp_basicsize = sizeof(zone_object),
    .tp_itemsize = sizeof(PyObject *),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = zone_dealloc,
    .tp_traverse = zone_traverse,
    .tp_call = zone_call,
    .tp_methods = zone_methods,
};

static PyMethodDef functions[] = {
    {"zone", PZ_METHOD(zone), METH_FASTCALL | METH_KEYWORDS,
     "zone(name, /, **arguments)\n--\n\nTime a `with` block, or each call of a decorated "
     "function."},
    {"values", PZ_METHOD(values), METH_FASTCALL | METH_KEYWORDS,
     "values(**values)\n--\n\nAdd arguments to the innermost open zone."},
    {0}};

bool pz_py_add_zones(PyObject *module)
{
    exception_keywords = Py_BuildValue("(s)", "exception");
    return exception_keywords && PyModule_AddType(module, &zone_type) == 0 &&
           pz_py_bind_quickly(&zone_type, "__enter__") &&
           pz_py_bind_quickly(&zone_type, "__exit__") &&
           PyModule_AddFunctions(module, functions) == 0;
}
