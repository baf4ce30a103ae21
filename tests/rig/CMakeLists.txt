jetprof_folders(board clock cuda cupti player script habits)
