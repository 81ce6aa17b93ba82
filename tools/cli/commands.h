#pragma once

#include "tools/common/command.h"

namespace nopal::cli {

Command run_command();
Command transcribe_command();
Command embed_command();
Command search_command();
Command calibrate_command();
Command convert_command();
Command optimize_command();
Command inspect_command();
Command verify_command();
Command download_command();
Command list_command();
Command remove_command();
Command tokenize_command();
Command template_command();
Command score_command();
Command benchmark_command();
Command backends_command();
Command plan_command();
Command compile_command();
Command check_plugin_command();
Command route_command();
Command check_config_command();
Command prepare_command();
Command doctor_command();

}  // namespace nopal::cli
