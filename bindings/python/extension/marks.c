/* SPDX-License-Identifier: MIT */
/* Plots, messages, frames and flows. */
#include "binding.h"

static PyObject *main_series, *no_name;

static pz_site *site_here(pz_site_kind kind, PyObject *name)
{
    pz_py_markup markup = {kind, name};
    pz_py_values values;

    pz_py_locate(&markup);
    pz_site *site = pz_py_site(&markup, NULL, &values);
    Py_XDECREF(values.texts);
    return site;
}

static PyObject *plot(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (!pz_py_check_name(arguments, count, 2))
        return NULL;

    double value = PyFloat_AsDouble(arguments[1]);
    if (value == -1 && PyErr_Occurred())
        return NULL;
    if (PZ_ACTIVE_())
        pz_plot(site_here(PZ_SITE_PLOT, arguments[0]), value);
    Py_RETURN_NONE;
}

/* The text is the first value, so that texts that differ share a site. */
static PyObject *message(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count,
                         PyObject *keywords)
{
    if (!pz_py_check_name(arguments, count, 1) ||
        !pz_py_check_keywords(keywords, PZ_SITE_ARGUMENTS_MAX - 1))
        return NULL;
    if (!PZ_ACTIVE_())
        Py_RETURN_NONE;

    pz_py_markup markup = {PZ_SITE_MESSAGE, .keywords = keywords
                                                            ? PySequence_Concat(no_name, keywords)
                                                            : Py_NewRef(no_name)};
    pz_py_values values;
    if (!markup.keywords)
        return NULL;
    pz_py_locate(&markup);
    pz_message_with(pz_py_site(&markup, arguments, &values), values.data);
    Py_XDECREF(values.texts);
    Py_DECREF(markup.keywords);
    Py_RETURN_NONE;
}

/* Also while nothing records, since frames are numbered from the program's start. */
static PyObject *mark_frame(void (*mark)(pz_site *site), PyObject *const *arguments,
                            Py_ssize_t count)
{
    if (count > 0 && !pz_py_check_name(arguments, count, 1))
        return NULL;
    mark(site_here(PZ_SITE_FRAME, count ? arguments[0] : main_series));
    Py_RETURN_NONE;
}

static PyObject *frame(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    return mark_frame(pz_frame_mark, arguments, count);
}

static PyObject *frame_begin(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                             Py_ssize_t count)
{
    return mark_frame(pz_frame_begin, arguments, count);
}

static PyObject *frame_end(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                           Py_ssize_t count)
{
    return mark_frame(pz_frame_end, arguments, count);
}

static PyObject *frame_budget(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count)
{
    if (!pz_py_check_name(arguments, count, 2))
        return NULL;

    uint64_t ns = PyLong_AsUnsignedLongLong(arguments[1]);
    if (ns == UINT64_MAX && PyErr_Occurred())
        return NULL;
    pz_frame_budget(site_here(PZ_SITE_FRAME, arguments[0]), ns);
    Py_RETURN_NONE;
}

static PyObject *flow(void (*mark)(uint64_t id), PyObject *number)
{
    uint64_t id = PyLong_AsUnsignedLongLongMask(number);

    if (id == UINT64_MAX && PyErr_Occurred())
        return NULL;
    mark(id);
    Py_RETURN_NONE;
}

static PyObject *flow_out(PyObject *Py_UNUSED(module), PyObject *id)
{
    return flow(pz_flow_out, id);
}

static PyObject *flow_in(PyObject *Py_UNUSED(module), PyObject *id)
{
    return flow(pz_flow_in, id);
}

static PyMethodDef functions[] = {
    {"plot", PZ_METHOD(plot), METH_FASTCALL,
     "plot(name, value, /)\n--\n\nAdd a point to the plot of that name."},
    {"message", PZ_METHOD(message), METH_FASTCALL | METH_KEYWORDS,
     "message(text, /, **arguments)\n--\n\nPut a message on this thread's timeline."},
    {"frame", PZ_METHOD(frame), METH_FASTCALL,
     "frame(name='frame', /)\n--\n\nMark the boundary between two frames of a series."},
    {"frame_begin", PZ_METHOD(frame_begin), METH_FASTCALL,
     "frame_begin(name='frame', /)\n--\n\nBegin a frame of a series that has gaps."},
    {"frame_end", PZ_METHOD(frame_end), METH_FASTCALL,
     "frame_end(name='frame', /)\n--\n\nEnd the frame that frame_begin() began."},
    {"frame_budget", PZ_METHOD(frame_budget), METH_FASTCALL,
     "frame_budget(name, ns, /)\n--\n\nSay how long a frame of that series may take."},
    {"flow_out", flow_out, METH_O,
     "flow_out(id, /)\n--\n\nThe open zone is about to hand over the work with this id."},
    {"flow_in", flow_in, METH_O,
     "flow_in(id, /)\n--\n\nThe open zone has taken the work with this id."},
    {0}};

bool pz_py_add_marks(PyObject *module)
{
    return (main_series = PyUnicode_FromString("frame")) && (no_name = Py_BuildValue("(s)", "")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
