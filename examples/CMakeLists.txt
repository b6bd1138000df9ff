# SPDX-License-Identifier: MIT
perfzone_include_rules()
