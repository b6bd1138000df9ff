/* SPDX-License-Identifier: MIT */
/* The module perfzone._core, and its control of recording. Calls that may block drop the GIL. */
#include "binding.h"

PyObject *pz_py_error;

static PyObject *none_if_ok(pz_status status)
{
    char reason[512];

    if (status == PZ_OK)
        Py_RETURN_NONE;
    return PyErr_Format(pz_py_error, "%s",
                        *pz_last_error(reason, sizeof reason) ? reason : pz_status_text(status));
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    pz_options options = {sizeof options};
    Py_ssize_t buffer_bytes;

    if (!PyArg_ParseTuple(arguments, "zzzzzn", &options.output, &options.app, &options.build,
                          &options.token, &options.counters, &buffer_bytes))
        return NULL;
    if (buffer_bytes < 0)
        return PyErr_Format(PyExc_ValueError, "buffer_bytes is negative");
    options.buffer_bytes = (size_t)buffer_bytes;

    PyThreadState *thread = PyEval_SaveThread();
    pz_status status = pz_start(&options);
    PyEval_RestoreThread(thread);
    return none_if_ok(status);
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    PyThreadState *thread = PyEval_SaveThread();
    pz_status status = pz_stop();

    PyEval_RestoreThread(thread);
    return none_if_ok(status);
}

static PyObject *snapshot(PyObject *Py_UNUSED(module), PyObject *argument)
{
    PyObject *path;

    if (!PyUnicode_FSConverter(argument, &path))
        return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    pz_status status = pz_snapshot(PyBytes_AS_STRING(path));
    PyEval_RestoreThread(thread);
    Py_DECREF(path);
    return none_if_ok(status);
}

static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"timeout", NULL};
    double seconds = 1;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|d:flush", names, &seconds))
        return NULL;
    if (!(seconds >= 0))
        return PyErr_Format(PyExc_ValueError, "the timeout must not be negative");

    PyThreadState *thread = PyEval_SaveThread();
    pz_status status = pz_flush((uint32_t)Py_MIN(seconds * 1000, (double)UINT32_MAX));
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(status == PZ_OK);
}

static PyObject *pause_recording(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    pz_pause();
    Py_RETURN_NONE;
}

static PyObject *resume(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    pz_resume();
    Py_RETURN_NONE;
}

static PyObject *is_recording(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(pz_is_recording());
}

static PyObject *is_connected(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return PyBool_FromLong(pz_connection_state() == PZ_CONNECTION_CONNECTED);
}

static PyObject *name_thread(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned long long tid;
    const char *name;
    Py_ssize_t bytes;

    if (!PyArg_ParseTuple(arguments, "Ky#", &tid, &name, &bytes))
        return NULL;
    pz_thread_name_of(tid, "%s", name);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS, NULL},
    {"stop", stop, METH_NOARGS, "stop()\n--\n\nSend what is left, and stop. Exit does the same."},
    {"flush", PZ_METHOD(flush), METH_VARARGS | METH_KEYWORDS,
     "flush(timeout=1.0)\n--\n\nWait until all events are delivered. False if they were not."},
    {"snapshot", snapshot, METH_O,
     "snapshot(path, /)\n--\n\nSave the ring's recent past to a .pzs file."},
    {"pause", pause_recording, METH_NOARGS, "pause()\n--\n\nRecord nothing new until resume()."},
    {"resume", resume, METH_NOARGS, "resume()\n--\n\nGo on after pause()."},
    {"is_recording", is_recording, METH_NOARGS,
     "is_recording()\n--\n\nTrue while recording and not paused."},
    {"is_connected", is_connected, METH_NOARGS, NULL},
    {"name_thread", name_thread, METH_VARARGS, NULL},
    {0}};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "perfzone._core", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition);

    pz_py_error = PyErr_NewExceptionWithDoc(
        "perfzone.Error", "Recording, counting or a query has failed.", NULL, NULL);
    if (module && PyModule_AddObjectRef(module, "Error", pz_py_error) == 0 &&
        pz_py_add_zones(module) && pz_py_add_marks(module) && pz_py_add_fibers(module) &&
        pz_py_add_calls(module) && pz_py_add_counters(module))
        return module;
    Py_XDECREF(module);
    return NULL;
}
