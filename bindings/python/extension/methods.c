/* SPDX-License-Identifier: MIT */
/*
 * Before 3.14, `with` makes a bound method of __enter__ and of __exit__ each time, and Python's own
 * cost more than recording a zone does. These are not tracked as garbage, and are used again.
 */
#include "binding.h"

enum {
    SPARES_MAX = 64
};

typedef PyObject *(*fast_method)(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

typedef struct bound_object {
    PyObject head;
    vectorcallfunc call;
    fast_method method;
    PyObject *self;
} bound_object;

typedef struct binder_object {
    PyObject head;
    PyMethodDescrObject *plain;
} binder_object;

static bound_object *spares[SPARES_MAX];
static size_t spare_count;

static PyObject *bound_call(PyObject *object, PyObject *const *arguments, size_t count,
                            PyObject *Py_UNUSED(keywords))
{
    const bound_object *bound = (bound_object *)object;

    return bound->method(bound->self, arguments, PyVectorcall_NARGS(count));
}

static void bound_dealloc(PyObject *object)
{
    Py_DECREF(((bound_object *)object)->self);
    if (spare_count < SPARES_MAX)
        spares[spare_count++] = (bound_object *)object;
    else
        PyObject_Free(object);
}

static PyTypeObject bound_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone._core.BoundMethod",
    .tp_basicsize = sizeof(bound_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(bound_object, call),
    .tp_call = PyVectorcall_Call,
    .tp_dealloc = bound_dealloc,
};

static PyObject *bind(PyObject *object, PyObject *self, PyObject *Py_UNUSED(type))
{
    PyMethodDescrObject *plain = ((binder_object *)object)->plain;

    if (!self || !Py_IS_TYPE(self, PyDescr_TYPE(plain)))
        return Py_NewRef(plain);

    bound_object *bound =
        spare_count ? (bound_object *)PyObject_Init((PyObject *)spares[--spare_count], &bound_type)
                    : PyObject_New(bound_object, &bound_type);
    if (bound) {
        bound->call = bound_call;
        bound->method = (fast_method)(void (*)(void))plain->d_method->ml_meth;
        bound->self = Py_NewRef(self);
    }
    return (PyObject *)bound;
}

/* Its objects last as long as the static types that hold them. */
static PyTypeObject binder_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone._core.Method",
    .tp_basicsize = sizeof(binder_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_descr_get = bind,
};

bool pz_py_bind_quickly(PyTypeObject *type, const char *name)
{
    if (PY_MINOR_VERSION >= 14)
        return true;
    if (PyType_Ready(&bound_type) < 0 || PyType_Ready(&binder_type) < 0)
        return false;

    binder_object *binder = PyObject_New(binder_object, &binder_type);
    bool is_set =
        binder &&
        (binder->plain = (PyMethodDescrObject *)PyObject_GetAttrString((PyObject *)type, name)) &&
        PyDict_SetItemString(type->tp_dict, name, (PyObject *)binder) == 0;
    Py_XDECREF(binder);
    PyType_Modified(type);
    return is_set;
}
