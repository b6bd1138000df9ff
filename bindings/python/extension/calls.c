/* SPDX-License-Identifier: MIT */
/*
 * Makes every call a zone, as the interpreter's profile function. To that, a generator returns at
 * each yield and is called at each resumption. A coroutine in a fiber has one zone all the same.
 */
#include "binding.h"

#include <opcode.h>

#if PY_VERSION_HEX < 0x030c0000
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#endif

typedef struct tracer_object {
    PyObject head;
    PyObject *wants; /* says whether a code object gets zones */
    pz_py_calls calls;
} tracer_object;

static Py_ssize_t site_slot = -1; /* of each code object's spare ones */
static pz_site unwanted;

static pz_site *choose_site(const tracer_object *tracer, PyCodeObject *code)
{
    PyObject *answer = PyObject_CallOneArg(tracer->wants, (PyObject *)code);
    pz_site *site = answer ? &unwanted : NULL;

    if (answer == Py_True) {
        pz_py_values values;
        site = pz_py_site(&(pz_py_markup){PZ_SITE_ZONE, code->co_qualname, NULL, code, -1}, NULL,
                          &values);
        Py_XDECREF(values.texts);
    }
    Py_XDECREF(answer);
    return site && PyUnstable_Code_SetExtra((PyObject *)code, site_slot, site) == 0 ? site : NULL;
}

static pz_py_call *find_call(const pz_py_calls *calls, const PyFrameObject *frame)
{
    for (size_t i = calls->count; i-- > 0;) {
        if (calls->items[i].frame == frame)
            return &calls->items[i];
    }
    return NULL;
}

static bool make_room(pz_py_calls *calls)
{
    if (calls->count < calls->capacity)
        return true;

    size_t capacity = 2 * calls->capacity + 16;
    pz_py_call *items = PyMem_Realloc(calls->items, capacity * sizeof *items);
    if (items)
        *calls = (pz_py_calls){items, calls->count, capacity};
    return items != NULL;
}

static void *site_of(PyCodeObject *code)
{
    void *site = NULL;

    PyUnstable_Code_GetExtra((PyObject *)code, site_slot, &site);
    return site;
}

/* -1 passes on an exception, such as a KeyboardInterrupt that came while the site was chosen. */
static int begin_call(tracer_object *tracer, pz_py_calls *calls, PyFrameObject *frame)
{
    PyCodeObject *code = PyFrame_GetCode(frame);
    pz_site *site = site_of(code);

    Py_DECREF(code); /* the frame keeps it */
    if (!site && !(site = choose_site(tracer, code))) {
        if (!PyErr_ExceptionMatches(PyExc_RecursionError))
            return -1;
        PyErr_Clear();
        return 0;
    }

    bool spans_awaits = code->co_flags & CO_COROUTINE && calls != &tracer->calls &&
                        (calls->count == 0 || calls->items[calls->count - 1].spans_awaits);
    if (site != &unwanted && !(spans_awaits && find_call(calls, frame)) && make_room(calls))
        calls->items[calls->count++] = (pz_py_call){frame, pz_inline_begin_at(site), spans_awaits};
    return 0;
}

static bool is_at_yield(PyFrameObject *frame)
{
    PyCodeObject *code = PyFrame_GetCode(frame);
    PyObject *instructions = PyCode_GetCode(code);
    int opcode = instructions ? (uint8_t)PyBytes_AS_STRING(instructions)[PyFrame_GetLasti(frame)]
                              : RETURN_VALUE;

    PyErr_Clear();
    Py_XDECREF(instructions);
    Py_DECREF(code);
    /* From 3.13 on, the frame has already moved to the instruction after it. */
    return opcode == YIELD_VALUE || opcode == RESUME;
}

/* If an exception ends the call, `result` is NULL, or in early releases of 3.12 None. */
static void end_call(pz_py_calls *calls, PyFrameObject *frame, const PyObject *result)
{
    const pz_py_call *call = find_call(calls, frame);

    if (!call || (call->spans_awaits && result && is_at_yield(frame)))
        return;
    pz_inline_end(&call->zone);
    calls->count = (size_t)(call - calls->items);
}

static int on_event(PyObject *object, PyFrameObject *frame, int event, PyObject *result)
{
    if (event != PyTrace_CALL && event != PyTrace_RETURN)
        return 0;

    tracer_object *tracer = (tracer_object *)object;
    pz_py_calls *calls = pz_py_fiber_calls();
    if (event == PyTrace_CALL)
        return begin_call(tracer, calls ? calls : &tracer->calls, frame);
    end_call(calls ? calls : &tracer->calls, frame, result);
    return 0;
}

/* A program may put back what sys.getprofile() gave it, and Python then calls that. */
static PyObject *tracer_call(PyObject *self, PyObject *Py_UNUSED(arguments),
                             PyObject *Py_UNUSED(keywords))
{
    PyEval_SetProfile(on_event, self);
    Py_RETURN_NONE;
}

static void tracer_dealloc(PyObject *object)
{
    tracer_object *self = (tracer_object *)object;

    PyMem_Free(self->calls.items);
    Py_DECREF(self->wants);
    PyObject_Free(self);
}

static PyTypeObject tracer_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone._core.Tracer",
    .tp_basicsize = sizeof(tracer_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = tracer_call,
    .tp_dealloc = tracer_dealloc,
};

/* A frame that is given has just been called. */
static PyObject *trace_calls(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *wants;
    PyFrameObject *frame = NULL;

    if (!PyArg_ParseTuple(arguments, "O|O!", &wants, &PyFrame_Type, &frame))
        return NULL;
    if (site_slot < 0 && (site_slot = PyUnstable_Eval_RequestCodeExtraIndex(NULL)) < 0)
        return PyErr_Format(pz_py_error, "other tools have taken all slots of code objects");

    tracer_object *tracer = (tracer_object *)PyType_GenericAlloc(&tracer_type, 0);
    if (!tracer)
        return NULL;
    tracer->wants = Py_NewRef(wants);
    PyEval_SetProfile(on_event, (PyObject *)tracer);
    int outcome = frame ? begin_call(tracer, &tracer->calls, frame) : 0;
    Py_DECREF(tracer);
    return outcome == 0 ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {{"trace_calls", trace_calls, METH_VARARGS, NULL}, {0}};

bool pz_py_add_calls(PyObject *module)
{
    return PyType_Ready(&tracer_type) == 0 && PyModule_AddFunctions(module, functions) == 0;
}
