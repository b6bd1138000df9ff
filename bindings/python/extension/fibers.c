/* SPDX-License-Identifier: MIT */
/*
 * A Fiber is a stack of zones, which a thread uses inside `with fiber`. A Steps stands for a
 * coroutine or a generator, and runs each of its steps in a fiber.
 */
#include "binding.h"

typedef struct fiber_object {
    PyObject head;
    PyObject *name; /* bytes */
    struct fiber_object *outer;
    bool is_running;
    pz_py_calls calls;
} fiber_object;

typedef struct steps_object {
    PyObject head;
    fiber_object *fiber;
    PyObject *inner;
    PyObject *weak_references;
} steps_object;

static _Thread_local fiber_object *running;

pz_py_calls *pz_py_fiber_calls(void)
{
    return running ? &running->calls : NULL;
}

/* False if it runs already, which the coroutine itself will object to. */
static bool enter(fiber_object *fiber)
{
    if (fiber->is_running)
        return false;
    fiber->is_running = true;
    fiber->outer = running;
    running = (fiber_object *)Py_NewRef(fiber);
    pz_fiber_enter_nested((uintptr_t)fiber, PyBytes_AS_STRING(fiber->name));
    return true;
}

/* With greenlets, fibers need not be left in the order in which they were entered. */
static void leave(fiber_object *fiber)
{
    fiber_object **link = &running;

    while (*link && *link != fiber)
        link = &(*link)->outer;
    if (!*link)
        return;
    pz_fiber_leave();
    *link = fiber->outer;
    fiber->is_running = false;
    Py_DECREF(fiber);
}

static PyObject *fiber_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *name;

    if (!PyArg_ParseTuple(arguments, "U", &name) ||
        !(name = PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace")))
        return NULL;

    fiber_object *self = (fiber_object *)type->tp_alloc(type, 0);
    if (self)
        self->name = name;
    else
        Py_DECREF(name);
    return (PyObject *)self;
}

static void fiber_dealloc(PyObject *object)
{
    fiber_object *self = (fiber_object *)object;

    pz_fiber_destroyed((uintptr_t)self);
    PyMem_Free(self->calls.items);
    Py_DECREF(self->name);
    PyObject_Free(self);
}

static PyObject *fiber_enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    enter((fiber_object *)self);
    Py_RETURN_NONE;
}

static PyObject *fiber_exit(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    leave((fiber_object *)self);
    Py_RETURN_NONE;
}

static PyMethodDef fiber_methods[] = {{"__enter__", fiber_enter, METH_NOARGS, NULL},
                                      {"__exit__", fiber_exit, METH_VARARGS, NULL},
                                      {0}};

static PyTypeObject fiber_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone._core.Fiber",
    .tp_basicsize = sizeof(fiber_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = fiber_new,
    .tp_dealloc = fiber_dealloc,
    .tp_methods = fiber_methods,
};

static PyObject *steps_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *fiber, *inner;

    if (!PyArg_ParseTuple(arguments, "O!O", &fiber_type, &fiber, &inner))
        return NULL;

    steps_object *self = (steps_object *)type->tp_alloc(type, 0);
    if (self) {
        self->fiber = (fiber_object *)Py_NewRef(fiber);
        self->inner = Py_NewRef(inner);
    }
    return (PyObject *)self;
}

static int steps_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((steps_object *)self)->inner);
    return 0;
}

static void steps_dealloc(PyObject *object)
{
    steps_object *self = (steps_object *)object;

    PyObject_GC_UnTrack(self);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    Py_DECREF(self->inner);
    Py_DECREF(self->fiber);
    PyObject_GC_Del(self);
}

static PySendResult steps_am_send(PyObject *object, PyObject *value, PyObject **result)
{
    steps_object *self = (steps_object *)object;
    bool has_entered = enter(self->fiber);
    PySendResult outcome = PyIter_Send(self->inner, value, result);

    if (has_entered)
        leave(self->fiber);
    return outcome;
}

static PyObject *steps_send(PyObject *self, PyObject *value)
{
    PyObject *result = NULL;

    if (steps_am_send(self, value, &result) != PYGEN_RETURN)
        return result;

    PyObject *stop = PyObject_CallOneArg(PyExc_StopIteration, result);
    if (stop)
        PyErr_SetObject(PyExc_StopIteration, stop);
    Py_XDECREF(stop);
    Py_DECREF(result);
    return NULL;
}

static PyObject *steps_next(PyObject *self)
{
    return steps_send(self, Py_None);
}

static PyObject *call_in_fiber(steps_object *self, const char *name, PyObject *arguments)
{
    PyObject *method = PyObject_GetAttrString(self->inner, name);
    if (!method)
        return NULL;

    bool has_entered = enter(self->fiber);
    PyObject *result = PyObject_CallObject(method, arguments);
    if (has_entered)
        leave(self->fiber);
    Py_DECREF(method);
    return result;
}

static PyObject *steps_throw(PyObject *self, PyObject *arguments)
{
    return call_in_fiber((steps_object *)self, "throw", arguments);
}

static PyObject *steps_close(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return call_in_fiber((steps_object *)self, "close", NULL);
}

/* Debuggers and asyncio itself ask for cr_frame, __qualname__ and the like. */
static PyObject *steps_getattr(PyObject *self, PyObject *name)
{
    PyObject *own = PyObject_GenericGetAttr(self, name);

    if (own || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return own;
    PyErr_Clear();
    return PyObject_GetAttr(((steps_object *)self)->inner, name);
}

static PyObject *steps_repr(PyObject *self)
{
    return PyObject_Repr(((steps_object *)self)->inner);
}

/* So that inspect.iscoroutine() still holds for what Task.get_coro() gives. */
static PyObject *steps_class(PyObject *self, void *Py_UNUSED(unused))
{
    return Py_NewRef(Py_TYPE(((steps_object *)self)->inner));
}

static PyMethodDef steps_methods[] = {{"send", steps_send, METH_O, NULL},
                                      {"throw", steps_throw, METH_VARARGS, NULL},
                                      {"close", steps_close, METH_NOARGS, NULL},
                                      {0}};
static PyGetSetDef steps_attributes[] = {{"__class__", steps_class}, {0}};
static PyAsyncMethods steps_async = {.am_await = PyObject_SelfIter, .am_send = steps_am_send};

static PyTypeObject steps_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "perfzone._core.Steps",
    .tp_basicsize = sizeof(steps_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_weaklistoffset = offsetof(steps_object, weak_references),
    .tp_new = steps_new,
    .tp_dealloc = steps_dealloc,
    .tp_traverse = steps_traverse,
    .tp_getattro = steps_getattr,
    .tp_repr = steps_repr,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = steps_next,
    .tp_as_async = &steps_async,
    .tp_methods = steps_methods,
    .tp_getset = steps_attributes,
};

static PyObject *in_fiber(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(running != NULL);
}

static PyMethodDef functions[] = {{"in_fiber", in_fiber, METH_NOARGS, NULL}, {0}};

bool pz_py_add_fibers(PyObject *module)
{
    return PyModule_AddType(module, &fiber_type) == 0 &&
           PyModule_AddType(module, &steps_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
