cmake_minimum_required(VERSION 3.26)
project(bartorch LANGUAGES CXX)

option(BARTORCH_WERROR "Treat compiler warnings as errors" OFF)
option(BARTORCH_SANITIZE "Check memory accesses and undefined behaviour at run time" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Clang before 16 lacks parts of C++20. Set CXX to a newer one, or to g++.")
endif()

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE jaxlib_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(common INTERFACE)
target_include_directories(common INTERFACE native)
target_link_libraries(common INTERFACE Threads::Threads)
target_compile_options(common INTERFACE
  -Wall -Wextra -Wshadow -fno-math-errno $<$<BOOL:${BARTORCH_WERROR}>:-Werror>)
if(BARTORCH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_definitions(common INTERFACE BARTORCH_SANITIZE _GLIBCXX_ASSERTIONS)
  target_compile_options(common INTERFACE ${sanitizers} -O1 -g1)
  target_link_options(common INTERFACE ${sanitizers})
endif()

file(GLOB runtime_sources CONFIGURE_DEPENDS native/runtime/*.cpp)
add_library(runtime OBJECT ${runtime_sources} native/bindings/xla.cpp)
target_link_libraries(runtime PUBLIC common)
target_include_directories(runtime SYSTEM PRIVATE ${jaxlib_dir}/include)

# Each instruction set gets an extension module of its own, and Python loads one that the CPU can
# run. Within a single binary the linker could hand baseline code the AVX copy of a template.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS native/kernels/*.cpp)
function(add_core isa)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_link_libraries(kernels_${isa} PRIVATE common)
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})

  nanobind_add_module(core_${isa} STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN bartorch
    native/bindings/python.cpp)
  target_link_libraries(core_${isa} PRIVATE runtime kernels_${isa})
  set_target_properties(core_${isa} PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${isa})
  install(TARGETS core_${isa} LIBRARY DESTINATION bartorch/_native/${isa})
  # All have one interface, and only the baseline is sure to load on the machine that builds them.
  nanobind_add_stub(stub_${isa} INSTALL_TIME MODULE _core
    PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR}/baseline OUTPUT bartorch/_native/${isa}/_core.pyi)
endfunction()

add_core(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would copy a struct of vectors in halves, and stall on reading each one back whole.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(whole_moves -mmove-max=256 -mstore-max=256)
  endif()
  add_core(avx2 -mavx2 -mfma ${whole_moves})
  add_core(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()
