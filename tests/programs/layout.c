// Prints offsets from the headers of CPython 3.13 or later, one "NAME VALUE" a line. FREE_THREADED chooses the build.
#include <pyconfig.h>
#undef Py_GIL_DISABLED
#if FREE_THREADED
#define Py_GIL_DISABLED 1
#endif
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>

#include "internal/pycore_dict.h"
#include "internal/pycore_frame.h"
#include "internal/pycore_mimalloc.h"
#include "internal/pycore_object.h"
#if PY_MINOR_VERSION >= 14
#include "internal/pycore_interpframe.h"
#endif

#define SHOW(name, value) printf("%s %zu\n", name, (size_t)(value))
#define FIELD(type, field) SHOW(#type "." #field, offsetof(type, field))
// A name that starts with a plus is counted from the end of the header.
#define AFTER_HEADER(type, field) SHOW("+" #type "." #field, offsetof(type, field) - sizeof(PyObject))
#define IS_AT(type, field, offset) _Static_assert(offsetof(type, field) == offset, #field)

// These are the figures of crates/inspector/src/python: mimalloc.rs, references.rs and objects.rs.
_Static_assert(MI_SEGMENT_SIZE == 32 << 20 && MI_SEGMENT_SLICE_SIZE == 64 << 10, "segments");
_Static_assert(sizeof(mi_page_t) == (FREE_THREADED ? 96 : 80), "entries");
IS_AT(mi_segment_t, segment_size, 32);
IS_AT(mi_segment_t, segment_slices, 224);
IS_AT(mi_segment_t, slices, 264);
IS_AT(mi_page_t, slice_offset, 4);
IS_AT(mi_page_t, capacity, 10);
IS_AT(mi_page_t, free, 16);
IS_AT(mi_page_t, xblock_size, 28);
IS_AT(mi_page_t, local_free, 32);
IS_AT(mi_page_t, xthread_free, 40);
_Static_assert(MANAGED_DICT_OFFSET == (FREE_THREADED ? -8 : -24), "an instance's dictionary");
IS_AT(PyDictKeysObject, dk_kind, 10);
IS_AT(PyDictKeysObject, dk_nentries, 24);
IS_AT(PyDictKeysObject, dk_indices, 32);
IS_AT(PyDictValues, values, 8);
#if FREE_THREADED
// These are the figures of `has_split_references` and `copy_of_instructions`.
IS_AT(PyObject, ob_ref_local, 12);
IS_AT(PyObject, ob_ref_shared, 16);
_Static_assert(_Py_REF_SHARED_SHIFT == 2, "the flags of the shared count");
#if PY_MINOR_VERSION >= 14
IS_AT(_PyCodeArray, entries, 8);
#endif
#endif

int main(void) {
    SHOW("header", sizeof(PyObject));
    FIELD(PyThreadState, current_frame);
    FIELD(_PyInterpreterFrame, previous);
    FIELD(_PyInterpreterFrame, f_executable);
    FIELD(_PyInterpreterFrame, localsplus);
    FIELD(_PyInterpreterFrame, instr_ptr);
    FIELD(_PyInterpreterFrame, owner);
    FIELD(PyCodeObject, co_code_adaptive);
    FIELD(PyCodeObject, co_filename);
    FIELD(PyCodeObject, co_qualname);
    FIELD(PyCodeObject, co_firstlineno);
    FIELD(PyCodeObject, co_linetable);
#if FREE_THREADED && PY_MINOR_VERSION >= 14
    FIELD(PyCodeObject, co_tlbc);
    FIELD(_PyInterpreterFrame, tlbc_index);
#endif
    SHOW("ascii_data", sizeof(PyASCIIObject));
    SHOW("other_data", sizeof(PyCompactUnicodeObject));
    PyASCIIObject string = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &string.state, sizeof state);
    SHOW("width_bit", __builtin_ctz(state));

    AFTER_HEADER(PyASCIIObject, state);
    AFTER_HEADER(PyBytesObject, ob_sval);
    AFTER_HEADER(PyCellObject, ob_ref);
    AFTER_HEADER(PyCFunctionObject, m_ml);
    AFTER_HEADER(PyCodeObject, co_stacksize);
    AFTER_HEADER(PyCodeObject, co_localsplusnames);
    AFTER_HEADER(PyDictObject, ma_keys);
    AFTER_HEADER(PyDictObject, ma_values);
    AFTER_HEADER(PyFrameObject, f_frame);
    AFTER_HEADER(PyFunctionObject, func_code);
    AFTER_HEADER(PyFunctionObject, func_closure);
    AFTER_HEADER(PyGenObject, gi_frame_state);
    AFTER_HEADER(PyGenObject, gi_iframe);
    AFTER_HEADER(PyHeapTypeObject, ht_cached_keys);
    AFTER_HEADER(PyListObject, ob_item);
    AFTER_HEADER(PySetObject, mask);
    AFTER_HEADER(PySetObject, table);
    AFTER_HEADER(PyTupleObject, ob_item);
    AFTER_HEADER(PyTypeObject, tp_richcompare);
    AFTER_HEADER(PyTypeObject, tp_dictoffset);
    AFTER_HEADER(PyWeakReference, wr_callback);
}
