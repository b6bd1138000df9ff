# SPDX-License-Identifier: MIT
perfzone_program(fleet_traces fleet/fleet_traces.c LINK perfzone_tools)
perfzone_program(fleet_worker fleet/worker.c)
