/* A Python extension, with two functions that forget a reference and one that does not. */
#include <Python.h>

static PyObject *make(PyObject *self, PyObject *unused) { return PyBytes_FromStringAndSize(NULL, 67); }
static PyObject *lose(PyObject *self, PyObject *unused) { make(self, unused); Py_RETURN_NONE; }
static PyObject *take(PyObject *self, PyObject *given) { Py_INCREF(given); return make(self, given); }

static PyMethodDef methods[] = {{"make", make, METH_O}, {"lose", lose, METH_O}, {"take", take, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "lossy", NULL, -1, methods};
PyMODINIT_FUNC PyInit_lossy(void) { return PyModule_Create(&module); }
