// SPDX-License-Identifier: MIT
// C++ names, C++ strings, and exceptions that pass through patched calls.
#include <stdexcept>
#include <string>
#include <string_view>

#include "shapes.h"

static volatile long sink;

namespace shop
{
struct Guard {
    KEEP ~Guard()
    {
        sink = sink + 1;
    }
};

struct Till {
    KEEP int add(int cents)
    {
        return total += cents;
    }
    KEEP int add(const std::string &item, std::string_view note)
    {
        return total += static_cast<int>(item.size() + note.size());
    }
    KEEP std::string receipt(int copies) const
    {
        return std::string(static_cast<size_t>(copies), 'r');
    }
    int total = 0;
};

template <class T> KEEP T twice(T value)
{
    return value + value;
}

KEEP int fail(int depth)
{
    Guard guard;
    if (depth == 0)
        throw std::runtime_error("no");
    return fail(depth - 1) + 1;
}

KEEP int pass_on(int depth)
{
    return fail(depth);
}

KEEP int recover(int depth)
{
    try {
        return pass_on(depth);
    } catch (const std::runtime_error &) {
        return -1;
    }
}
} // namespace shop

int main()
{
    shop::Till till;

    till.add(5);
    till.add("a cup of tea that is too long for a short string", std::string_view("hot water", 3));
    for (int i = 0; i < 10; i++) {
        if (shop::recover(2) != -1)
            return 1;
    }
    return sink != 30 || till.receipt(2) != "rr" || shop::twice(2) != 4 || shop::twice(1.5) != 3;
}
