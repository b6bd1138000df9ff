/* SPDX-License-Identifier: MIT */
/* What the files of the module perfzone._core share. All of it runs with the GIL held. */
#ifndef PZ_PYTHON_BINDING_H
#define PZ_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <perfzone/dynamic.h>
#include <stdbool.h>

/* For a method table, which holds functions of several signatures. */
#define PZ_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* These raise TypeError, also while nothing records. */

static inline bool pz_py_check_keywords(PyObject *keywords, Py_ssize_t most)
{
    if (!keywords || PyTuple_GET_SIZE(keywords) <= most)
        return true;
    PyErr_Format(PyExc_TypeError, "at most %zd keyword arguments can be recorded at once", most);
    return false;
}

static inline bool pz_py_check_name(PyObject *const *arguments, Py_ssize_t count,
                                    Py_ssize_t expected)
{
    if (count != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd positional arguments, got %zd", expected,
                     count);
    else if (!PyUnicode_Check(arguments[0]))
        PyErr_Format(PyExc_TypeError, "expected a str, got %s", Py_TYPE(arguments[0])->tp_name);
    return count == expected && PyUnicode_Check(arguments[0]);
}

/* sites.c */

/** What a site is made from. Any of the pointers may be NULL. */
typedef struct pz_py_markup {
    pz_site_kind kind;
    PyObject *name;     /* a str */
    PyObject *keywords; /* a tuple of str; an empty one stands for a value with no name */
    PyCodeObject *code;
    int offset; /* in the code, or -1 for its first line */
} pz_py_markup;

typedef struct pz_py_values {
    pz_datum data[PZ_SITE_ARGUMENTS_MAX];
    PyObject *texts; /* a list that keeps strings alive, or NULL; the caller releases it */
} pz_py_values;

/** Sets the markup's place to that of the running Python code. The code is borrowed. */
void pz_py_locate(pz_py_markup *markup);

/** Converts a value for each keyword, and gives the site that has their types. Never fails. */
pz_site *pz_py_site(const pz_py_markup *markup, PyObject *const *objects, pz_py_values *values);

/* methods.c */

/** Makes it cheap for `with` to bind a METH_FASTCALL method of a ready type. False with an
 * exception. */
bool pz_py_bind_quickly(PyTypeObject *type, const char *name);

/* calls.c */

typedef struct pz_py_call {
    const PyFrameObject *frame;
    pz_zone zone;
    bool spans_awaits;
} pz_py_call;

/** The calls of a thread or a fiber that are zones, outermost first. */
typedef struct pz_py_calls {
    pz_py_call *items;
    size_t count, capacity;
} pz_py_calls;

/* fibers.c */

/** Those of the fiber that this thread runs, or NULL. */
pz_py_calls *pz_py_fiber_calls(void);

/* Each adds its file's types and functions. False with an exception. */
bool pz_py_add_zones(PyObject *module);
bool pz_py_add_marks(PyObject *module);
bool pz_py_add_fibers(PyObject *module);
bool pz_py_add_calls(PyObject *module);
bool pz_py_add_counters(PyObject *module);

/** perfzone.Error */
extern PyObject *pz_py_error;

#endif
