# Run when a wheel is made: copies in the shared libraries that `module` needs, with their licences.
file(GET_RUNTIME_DEPENDENCIES MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries
     # Every Linux has these, and a second copy in one process would conflict.
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so")

set(directory ${CMAKE_INSTALL_PREFIX}/kybern/libraries)
file(MAKE_DIRECTORY ${directory})
foreach(library IN LISTS libraries)
  # A wheel cannot contain symbolic links, so the copy is named by its soname.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(COPY_FILE ${file} ${directory}/${name})

  cmake_path(GET file FILENAME versioned_name)
  execute_process(COMMAND dpkg-query --search */${versioned_name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${directory}/${owner}.copyright)
  endif()
endforeach()
