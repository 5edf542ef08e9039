"""CPython's capsules, in which libraries hand each other C pointers."""

import ctypes

_PROTOTYPE = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
capsule_pointer = _PROTOTYPE(("PyCapsule_GetPointer", ctypes.pythonapi))  # Takes the capsule and its name.
