# SPDX-License-Identifier: MIT
perfzone_program(sample_stream ingest/sample_stream.c LINK perfzone_test_support)

set(ingest_options -g -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
perfzone_program(all_kinds ingest/all_kinds.c OPTIONS ${ingest_options})
perfzone_program(plain_program ingest/plain_program.c LINK Threads::Threads
                 OPTIONS ${ingest_options})
perfzone_program(plain_program_static ingest/plain_program.c OPTIONS ${ingest_options} -DMARKED)
perfzone_program(plain_program_shared ingest/plain_program.c LINK perfzone_shared
                 OPTIONS ${ingest_options} -DMARKED)
perfzone_program(cpp_api ingest/cpp_api.cpp OPTIONS ${ingest_options})
perfzone_program(cpp_api_disabled ingest/cpp_api.cpp LINK Threads::Threads
                 OPTIONS ${ingest_options} -DPERFZONE_DISABLE)
set_target_properties(cpp_api_disabled PROPERTIES CXX_STANDARD 11)
