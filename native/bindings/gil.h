// Giving up and taking the GIL, in a way that survives the interpreter's exit.
//
// Before Python 3.14, a daemon thread that wants the GIL during the exit is ended by unwinding its
// stack. That aborts the process at the first destructor, so here such a thread waits instead.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace bartorch {

[[noreturn]] inline void wait_for_exit() {
  for (;;) pause();
}

/// Calls a function of Python's C API that may take the GIL, or give it up and take it again.
template <class Function, class... Arguments>
auto call_python(Function function, Arguments... arguments) noexcept {
  try {
    return function(arguments...);
  } catch (...) {
    wait_for_exit();
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  ~GilReleased() { call_python(PyEval_RestoreThread, state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class GilHeld {
 public:
  GilHeld() = default;
  GilHeld(const GilHeld&) = delete;
  ~GilHeld() { call_python(PyGILState_Release, state_); }

 private:
  PyGILState_STATE state_ = call_python(PyGILState_Ensure);
};

}  // namespace bartorch
