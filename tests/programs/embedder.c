// Starts Python, and leaves all of its work to a second thread. Usage: embedder CODE
#include <Python.h>
#include <pthread.h>

static void *work(void *code) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyRun_SimpleString(code);
    PyGILState_Release(state);
    return NULL;
}

int main(int count, char **arguments) {
    // Without `site`, the main thread runs no Python once the interpreter has started.
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = 0;
    if (PyStatus_Exception(Py_InitializeFromConfig(&config))) return 1;
    PyThreadState *main_thread = PyEval_SaveThread();
    pthread_t thread;
    pthread_create(&thread, NULL, work, arguments[1]);
    pthread_join(thread, NULL);
    PyEval_RestoreThread(main_thread);
    return Py_FinalizeEx();
}
