// SPDX-License-Identifier: MIT
// An exception that passes through two calls, for the stepper and the importer.
#define OWN_FUNCTION __attribute__((noinline))

static volatile int sink;

namespace game
{
OWN_FUNCTION void deep(int n)
{
    if (n)
        throw n;
    sink = 1;
}

OWN_FUNCTION void middle(int n)
{
    deep(n);
    sink = 2;
}

OWN_FUNCTION void after()
{
    sink = 3;
}

OWN_FUNCTION void catcher(int n)
{
    try {
        middle(n);
    } catch (int) {
        sink = 4;
    }
    after();
    sink = 5;
}
} // namespace game

int main(int argc, char **)
{
    // The first throw binds symbols and reads tables, which would take long to step through.
    try {
        game::middle(argc);
    } catch (int) {
        sink = 0;
    }
    game::catcher(argc - 1);
    game::catcher(argc);
}
