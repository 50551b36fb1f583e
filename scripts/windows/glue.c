// What Rust's standard library expects from Microsoft's C runtime, and MinGW's does not have.

// Code that uses floating point refers to this.
int _fltused;
// The descriptor of a panic's type points to it. Nothing is ever called through it.
const void *table_of_type_info[1];
