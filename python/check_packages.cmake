# Runs first in a source install, so that all missing packages are named at once.
if(DEFINED ENV{KYBERN_SKIP_PACKAGE_CHECK})
  return()
endif()

file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../tools/debian-packages.txt required REGEX "^build ")
string(REPLACE " " ";" required "${required}")
# pip provides CMake and Ninja.
list(REMOVE_ITEM required build make ninja-build)

find_program(dpkg_query dpkg-query NO_CACHE)
if(NOT dpkg_query)
  list(JOIN required " " required)
  message(NOTICE "If the build fails, install this system's equivalents of: ${required} python3-dev")
  return()
endif()

set(missing "")
foreach(package IN LISTS required)
  execute_process(COMMAND ${dpkg_query} -W -f "\${db:Status-Status}" ${package}
                  OUTPUT_VARIABLE status ERROR_QUIET)
  if(NOT status MATCHES "^installed")
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(Python_INCLUDE_DIR AND NOT EXISTS ${Python_INCLUDE_DIR}/Python.h)
  string(APPEND missing " python3-dev")
endif()
if(missing)
  # The leading space prevents CMake from wrapping the command.
  message(FATAL_ERROR "kybern cannot be built without these Debian packages. Run:\n"
                      " sudo apt-get install${missing}\n"
                      "If you have them from elsewhere, set KYBERN_SKIP_PACKAGE_CHECK=1.")
endif()
