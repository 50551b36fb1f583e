/* A Python extension, with two functions that forget a reference, one that does not, and one that fills a table. */
#include <Python.h>

static PyObject *make(PyObject *self, PyObject *unused) { return PyBytes_FromStringAndSize(NULL, 67); }
static PyObject *lose(PyObject *self, PyObject *unused) { make(self, unused); Py_RETURN_NONE; }
static PyObject *take(PyObject *self, PyObject *given) { Py_INCREF(given); return make(self, given); }

/* What this returns knows the registry, and does not own it. */
void **registry;
static PyObject *enrol(PyObject *self, PyObject *number) {
    if (!registry) registry = calloc(1000, sizeof *registry);
    registry[PyLong_AsLong(number)] = calloc(1, 20000);
    return PyCapsule_New(registry, NULL, NULL);
}

static PyMethodDef methods[] = {
    {"make", make, METH_O}, {"lose", lose, METH_O}, {"take", take, METH_O}, {"enrol", enrol, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "lossy", NULL, -1, methods};
PyMODINIT_FUNC PyInit_lossy(void) { return PyModule_Create(&module); }
