#pragma once

// The parts of the text report. Each adds nothing if it has nothing to say.

#include <string>

#include "report/text/figures.h"
#include "report/text/page.h"
#include "report/text/text_report.h"

namespace jetprof {

// "orin-1 · Jetson Orin Nano · L4T 36.4 · mode 15W"
std::string device_line(const DeviceInfo& device);

void add_runs(Page& page, const Report& report, const TextOptions& options);
void add_findings(Page& page, const Findings& findings);
void add_not_checked(Page& page, const Findings& findings);
void add_gate(Page& page, const std::optional<Gate>& gate);
void add_frames(Page& page, const Report& report);
void add_warm_up(Page& page, const Report& report);
void add_gpu_use(Page& page, const Report& report, const TextOptions& options);

void add_gpu_table(Page& page, const Report& report, const TextOptions& options);
void add_graphs(Page& page, const Report& report, const TextOptions& options);
void add_gpu_memory(Page& page, const Report& report, const TextOptions& options);
void add_counters(Page& page, const Report& report, const TextOptions& options);
void add_api_table(Page& page, const Report& report, const TextOptions& options);
void add_range_tree(Page& page, const Report& report, const TextOptions& options);
void add_process_tables(Page& page, const Report& report, const TextOptions& options);
void add_stream_table(Page& page, const Report& report);
void add_sensors(Page& page, const Report& report);

}  // namespace jetprof
