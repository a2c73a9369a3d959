find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The command line, linked into the module so that it can call the readers written in Python.
add_library(kybern_command STATIC ${cli_sources})
target_include_directories(kybern_command PUBLIC ../cli)
target_compile_definitions(kybern_command PRIVATE main=RunCommandLine)
target_compile_options(kybern_command PRIVATE -O1)
target_link_libraries(kybern_command PUBLIC kybern PRIVATE CLI11::CLI11
                      tomlplusplus::tomlplusplus)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(kybern_python NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_compile_options(kybern_python PRIVATE -O1)
target_link_libraries(kybern_python PRIVATE kybern_command kybern_internal)
# Unlike a RUNPATH, an RPATH also serves the libraries that the module's libraries need.
target_link_options(kybern_python PRIVATE LINKER:--disable-new-dtags)
set(package ${CMAKE_CURRENT_BINARY_DIR}/kybern)
set_target_properties(kybern_python PROPERTIES OUTPUT_NAME _core UNITY_BUILD ON
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/libraries")

# clang-tidy skips nanobind, and checks the command line in its own target.
set_target_properties(nanobind-static kybern_command PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_compile_options(nanobind-static PRIVATE -w)

# With these links the package can be imported from the build directory.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kybern kybern/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kybern/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS kybern_python DESTINATION kybern COMPONENT python)
  install(CODE "set(module \"$<TARGET_FILE:kybern_python>\")" COMPONENT python)
  install(SCRIPT bundle_libraries.cmake COMPONENT python)
endif()
