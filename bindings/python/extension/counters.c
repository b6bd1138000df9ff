/* SPDX-License-Identifier: MIT */
/* A set of counters, and the regions that it measures. */
#include "binding.h"

#include <perfzone/counters.h>

enum {
    RESULT_TIMEOUT_MS = 1000
};

typedef struct counters_object {
    PyObject head;
    pz_counters *set;
} counters_object;

typedef struct region_object {
    PyObject head;
    counters_object *counters;
    pz_region region;
} region_object;

static PyObject *region_enter(region_object *self, PyObject *Py_UNUSED(unused))
{
    pz_region_begin(self->counters->set, &self->region);
    return Py_NewRef(self);
}

static PyObject *region_exit(region_object *self, PyObject *const *Py_UNUSED(arguments),
                             Py_ssize_t Py_UNUSED(count))
{
    if (pz_region_end(self->counters->set, &self->region) != PZ_OK)
        return PyErr_Format(pz_py_error, "a region must end on the thread that began it");
    Py_RETURN_NONE;
}

static bool read_result(region_object *self, pz_region_result *result)
{
    if (pz_region_wait(self->counters->set, &self->region, RESULT_TIMEOUT_MS, result) == PZ_OK)
        return true;
    PyErr_SetString(pz_py_error, "the region has not ended");
    return false;
}

static PyObject *region_elapsed(PyObject *self, void *Py_UNUSED(unused))
{
    pz_region_result result;

    return read_result((region_object *)self, &result)
               ? PyLong_FromUnsignedLongLong(result.elapsed_ns)
               : NULL;
}

/* Takes the reference to `value`, and gives `items`; or releases that too and gives NULL. */
static PyObject *with_item(PyObject *items, const char *name, PyObject *value)
{
    if (!value || PyDict_SetItemString(items, name, value) < 0)
        Py_CLEAR(items);
    Py_XDECREF(value);
    return items;
}

static PyObject *region_values(PyObject *object, void *Py_UNUSED(unused))
{
    region_object *self = (region_object *)object;
    pz_region_result result;
    PyObject *values = read_result(self, &result) ? PyDict_New() : NULL;

    for (size_t i = 0; values && i < result.count; i++)
        values = with_item(values, pz_counters_name(self->counters->set, i),
                           pz_count_measured(result.status[i])
                               ? PyLong_FromUnsignedLongLong(result.values[i])
                               : Py_NewRef(Py_None));
    return values;
}

static void region_dealloc(PyObject *self)
{
    Py_DECREF(((region_object *)self)->counters);
    PyObject_Free(self);
}

static PyMethodDef region_methods[] = {{"__enter__", PZ_METHOD(region_enter), METH_NOARGS, NULL},
                                       {"__exit__", PZ_METHOD(region_exit), METH_FASTCALL, NULL},
                                       {0}};
static PyGetSetDef region_attributes[] = {
    {"values", region_values, NULL, "The count of each event, or None if it was not measured."},
    {"elapsed_ns", region_elapsed, NULL, "How long the region took."},
    {0}};

static PyTypeObject region_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone.Region",
    .tp_doc = "Counts this thread's events in a `with` block.",
    .tp_basicsize = sizeof(region_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = region_dealloc,
    .tp_methods = region_methods,
    .tp_getset = region_attributes,
};

static PyObject *counters_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"events", "kernel", NULL};
    const char *events;
    int counts_kernel = 0;
    pz_counters *set;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "s|$p:Counters", names, &events,
                                     &counts_kernel))
        return NULL;
    if (pz_counters_open(events, counts_kernel ? PZ_COUNTERS_KERNEL : 0, &set) < 0)
        return PyErr_Format(pz_py_error, "%s", pz_counters_last_error());

    counters_object *self = (counters_object *)type->tp_alloc(type, 0);
    if (self)
        self->set = set;
    else
        pz_counters_close(set);
    return (PyObject *)self;
}

static void counters_dealloc(PyObject *self)
{
    pz_counters_close(((counters_object *)self)->set);
    PyObject_Free(self);
}

static PyObject *counters_region(PyObject *self, PyObject *Py_UNUSED(unused))
{
    region_object *region = (region_object *)PyType_GenericAlloc(&region_type, 0);

    if (region)
        region->counters = (counters_object *)Py_NewRef(self);
    return (PyObject *)region;
}

static PyObject *counters_missing(PyObject *self, void *Py_UNUSED(unused))
{
    const pz_counters *set = ((counters_object *)self)->set;
    PyObject *reasons = PyDict_New();

    for (size_t i = 0; reasons && i < pz_counters_count(set); i++) {
        if (!pz_count_measured(pz_counters_status(set, i)))
            reasons = with_item(reasons, pz_counters_name(set, i),
                                PyUnicode_FromFormat("%s", pz_counters_reason(set, i)));
    }
    return reasons;
}

static PyMethodDef counters_methods[] = {
    {"region", counters_region, METH_NOARGS, "A context manager that counts the events."}, {0}};
static PyGetSetDef counters_attributes[] = {
    {"missing", counters_missing, NULL, "The reason for each event that cannot be counted."}, {0}};

static PyTypeObject counters_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone.Counters",
    .tp_doc = "Counters(events, *, kernel=False)\n--\n\nA comma-separated list of events to count.",
    .tp_basicsize = sizeof(counters_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = counters_new,
    .tp_dealloc = counters_dealloc,
    .tp_methods = counters_methods,
    .tp_getset = counters_attributes,
};

bool pz_py_add_counters(PyObject *module)
{
    return PyModule_AddType(module, &counters_type) == 0 &&
           PyModule_AddType(module, &region_type) == 0;
}
