/* The file of --policy as a setting. Its value is a struct policy. */
#pragma once

#include "server/setting.h"

extern const struct setting_type policy_setting_type;
