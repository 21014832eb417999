# The headers that are installed, by library: those that the manual's programs use, and what they include. The rest
# of each include/ folder is for Systile's other libraries, and changes freely.
set(systile_base_headers accuracy.h quantization.h ../isa/error.h ../isa/file.h ../isa/integers.h ../isa/tensor.h)
set(systile_isa_headers architecture.h device.h footprint.h image_options.h instructions.h program.h queue.h
    registers.h resources.h samples.h)
set(systile_host_headers image.h node.h subgraph.h tensor_io.h)
set(systile_driver_headers boards.h devices.h host_times.h runner.h selftest.h)
set(systile_kernels_headers conv_kernel.h descriptors.h floor_kernel.h kernel.h matmul_kernel.h operations.h queue.h
    status.h tensor_info.h tiling.h window.h)
set(systile_compiler_headers compile.h cost_model.h decoder.h import_options.h ir_log.h tune_cache.h tuner.h)
set(systile_report_headers report.h waves.h)
file(GLOB systile_session_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/session/include/systile/session"
     "${PROJECT_SOURCE_DIR}/session/include/systile/session/*.h")
