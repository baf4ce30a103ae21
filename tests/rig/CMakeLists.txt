jetprof_folders(board clock crashing cuda cupti nvml nvperf player script habits)
