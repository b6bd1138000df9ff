/* SPDX-License-Identifier: MIT */
/* Writes .reg and .wprp files. */
#include "pmu/windows_files.h"

#define REG_FIRST_LINES "Windows Registry Editor Version 5.00\n\n"
#define SOURCES_KEY "HKEY_LOCAL_MACHINE\\SYSTEM\\CurrentControlSet\\Control\\WMI\\ProfileSource"

static char *with_crlf(GString *text)
{
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_string_free(text, true);
    return g_strjoinv("\r\n", lines);
}

static void append_comment(GString *text, const char *words)
{
    g_autofree char *valid = g_utf8_make_valid(words, -1);
    g_autofree char *ascii = g_str_to_ascii(valid, "C");
    /* A backslash at the end of a line would join the next one to it. */
    g_strdelimit(ascii, "\\", '/');
    g_string_append_printf(text, "; %s\n", g_strdelimit(ascii, "\r\n", ' '));
}

char *pz_windows_reg(const pz_arm_cpu *cpu)
{
    GString *text = g_string_new(REG_FIRST_LINES);
    g_string_append_printf(text,
                           "; The PMU events of %s as counter sources, written by perfzone.\n"
                           "; Import this as an administrator, reboot, and run: wpr -pmcsources\n"
                           "; Made from Arm's machine-readable data (Arm Ltd., Apache-2.0).\n\n"
                           "[" SOURCES_KEY "\\%s]\n\"Architecture\"=dword:00000000\n\n",
                           cpu->name, cpu->name);
    for (guint i = 0; i < cpu->events->len; i++) {
        const pz_arm_cpu_event *event = &g_array_index(cpu->events, pz_arm_cpu_event, i);
        if (event->description && *event->description)
            append_comment(text, event->description);
        g_string_append_printf(text, "[" SOURCES_KEY "\\%s\\%s]\n\"Event\"=dword:%08x\n\n",
                               cpu->name, event->name, event->code);
    }
    return with_crlf(text);
}

char *pz_windows_reg_undo(const pz_arm_cpu *cpu)
{
    GString *text = g_string_new(REG_FIRST_LINES);
    g_string_append_printf(text,
                           "; Removes the counter sources of %s. Import this, then reboot.\n\n"
                           "[-" SOURCES_KEY "\\%s]\n\n",
                           cpu->name, cpu->name);
    return with_crlf(text);
}

/* False if there was none to define. */
static bool define_sources(GString *text, const GPtrArray *sources, const pz_arm_cpu *cpu)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; cpu && i < sources->len; i++) {
        const pz_arm_cpu_event *event = pz_arm_cpu_find(cpu, sources->pdata[i]);
        if (event)
            g_string_append_printf(lines, "        <ProfileSource Name=\"%s\" Event=\"0x%02X\"/>\n",
                                   event->name, event->code);
    }
    if (lines->len)
        g_string_append_printf(text,
                               "    <MicroArchitecturalConfig Id=\"ArmSources\">\n"
                               "      <ProfileSources Architecture=\"ARM\">\n%s"
                               "      </ProfileSources>\n"
                               "    </MicroArchitecturalConfig>\n",
                               lines->str);
    return lines->len > 0;
}

/* The schema fixes the order of the elements. ProcessThread gives processes their names. */
static const char profile_opening[] =
    "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n"
    "<WindowsPerformanceRecorder Version=\"1.0\">\n"
    "  <Profiles>\n"
    "    <SystemCollector Id=\"Collector\" Name=\"perfzone PMC\">\n"
    "      <BufferSize Value=\"1024\"/>\n"
    "      <Buffers Value=\"128\"/>\n"
    "    </SystemCollector>\n"
    "    <SystemProvider Id=\"Provider\">\n"
    "      <Keywords>\n"
    "        <Keyword Value=\"ProcessThread\"/>\n"
    "        <Keyword Value=\"Loader\"/>\n"
    "        <Keyword Value=\"CSwitch\"/>\n"
    "      </Keywords>\n"
    "    </SystemProvider>\n";

static const char profile_ending[] =
    "      <Events>\n"
    "        <Event Value=\"CSwitch\"/>\n"
    "      </Events>\n"
    "    </HardwareCounter>\n"
    "    <Profile Id=\"PMC.Light.File\" Name=\"PMC\" LoggingMode=\"File\" DetailLevel=\"Light\"\n"
    "             Description=\"Hardware counters at each context switch\">\n"
    "      <Collectors>\n"
    "        <SystemCollectorId Value=\"Collector\">\n"
    "          <SystemProviderId Value=\"Provider\"/>\n"
    "          <HardwareCounterId Value=\"Counters\"/>\n"
    "        </SystemCollectorId>\n"
    "      </Collectors>\n"
    "    </Profile>\n"
    "    <Profile Id=\"PMC.Light.Memory\" Name=\"PMC\" LoggingMode=\"Memory\" "
    "DetailLevel=\"Light\"\n"
    "             Description=\"Hardware counters at each context switch\" "
    "Base=\"PMC.Light.File\"/>\n"
    "  </Profiles>\n"
    "</WindowsPerformanceRecorder>\n";

char *pz_windows_wprp(const GPtrArray *sources, const pz_arm_cpu *cpu)
{
    GString *text = g_string_new(profile_opening);
    bool defined = define_sources(text, sources, cpu);
    /* Without Strict, busy counters give a recording with no counts and no error. */
    g_string_append(text, "    <HardwareCounter Id=\"Counters\" Strict=\"true\">\n");
    if (defined)
        g_string_append(text, "      <MicroArchitecturalConfigId Value=\"ArmSources\"/>\n");
    g_string_append(text, "      <Counters>\n");
    for (guint i = 0; i < sources->len; i++)
        g_string_append_printf(text, "        <Counter Value=\"%s\"/>\n",
                               (char *)sources->pdata[i]);
    g_string_append(text, "      </Counters>\n");
    g_string_append(text, profile_ending);
    return with_crlf(text);
}
