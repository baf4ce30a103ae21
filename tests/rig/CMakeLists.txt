jetprof_folders(board clock crashing cuda cupti player script habits)
