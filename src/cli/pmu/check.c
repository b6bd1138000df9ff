/* SPDX-License-Identifier: MIT */
/* perfzone pmu check: what stands between this user and the counters, and how to mend it. */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/term/terminal.h"
#include "counters/perf/arm_pmu.h"
#include "counters/perf/user_read.h"
#include "pt/capabilities.h"

enum {
    TITLE_COLUMNS = 20,
    DETAIL_COLUMN = 30,
    ENOUGH_DESCRIPTORS = 1024
};

typedef enum verdict {
    FINE,
    LIMITED,
    BLOCKED
} verdict;

typedef struct checker {
    pz_json *json; /* NULL for text */
    pz_core_pmus cores;
    int paranoid;
    bool perf_works;
} checker;

static void tell(checker *c, const char *title, verdict result, const char *remedy,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));

static void tell(checker *c, const char *title, verdict result, const char *remedy,
                 const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "blocked"};
    static const pz_style styles[] = {PZ_STYLE_GREEN, PZ_STYLE_YELLOW, PZ_STYLE_RED};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (c->json) {
        pz_json_object(c->json, NULL);
        pz_json_text(c->json, "name", title);
        pz_json_text(c->json, "verdict", words[result]);
        pz_json_text(c->json, "detail", detail);
        pz_json_text(c->json, "remedy", remedy);
        pz_json_end_object(c->json);
        return;
    }
    g_autofree char *text = remedy ? g_strconcat(detail, "\nTo mend: ", remedy, NULL) : NULL;
    printf("%-*s %s%-8s%s ", TITLE_COLUMNS, title, pz_style_code(styles[result]), words[result],
           pz_style_code(PZ_STYLE_PLAIN));
    pz_print_wrapped(text ? text : detail, DETAIL_COLUMN);
}

static bool file_holds(const char *path, const char *part)
{
    char text[8192];
    return pz_sysfs_text(text, sizeof text, "%s", path) && strstr(text, part);
}

static bool in_container(void)
{
    return file_holds("/.dockerenv", "") || file_holds("/run/.containerenv", "") ||
           file_holds("/proc/self/status", "Seccomp:\t2");
}

static bool in_virtual_machine(void)
{
    return file_holds("/proc/cpuinfo", " hypervisor") || file_holds("/sys/hypervisor/type", "") ||
           file_holds("/sys/class/dmi/id/sys_vendor", "QEMU") ||
           file_holds("/sys/class/dmi/id/product_name", "Virtual");
}

static int open_error(bool count_kernel)
{
    struct perf_event_attr attr = pz_perf_dummy_attr();
    attr.exclude_kernel = !count_kernel;
    int fd = pz_perf_sys_open(&attr, -1);
    if (fd < 0)
        return -fd;
    close(fd);
    return 0;
}

static void check_access(checker *c)
{
    static const char title[] = "perf_event_open";
    static const char lost[] = "Nothing but time and context switches can be measured";
    int error = open_error(false);

    c->perf_works = error == 0;
    if (error == 0)
        tell(c, title, FINE, NULL, "Software events and thread state work.");
    else if (error == EACCES && c->paranoid > PZ_PARANOID_USER_MODE)
        tell(c, title, BLOCKED, "sudo sysctl kernel.perf_event_paranoid=2",
             "kernel.perf_event_paranoid is %d, which keeps it for CAP_SYS_ADMIN. %s.", c->paranoid,
             lost);
    else if (in_container() && c->paranoid > PZ_PARANOID_USER_MODE)
        tell(c, title, BLOCKED,
             "start the container with --cap-add PERFMON, and on the host run "
             "sudo sysctl kernel.perf_event_paranoid=2",
             "A container's seccomp filter refuses it (%s), and kernel.perf_event_paranoid is %d. "
             "%s.",
             strerror(error), c->paranoid, lost);
    else if (in_container())
        tell(c, title, BLOCKED,
             "start the container with --cap-add PERFMON, or with a seccomp profile that allows "
             "perf_event_open",
             "A container's seccomp filter refuses it (%s). %s.", strerror(error), lost);
    else if (error == ENOSYS)
        tell(c, title, BLOCKED, "use a kernel built with CONFIG_PERF_EVENTS, outside any emulator",
             "The system call does not exist. %s.", lost);
    else
        tell(c, title, BLOCKED, "look for a denial from SELinux or AppArmor in the system log",
             "It fails with \"%s\". %s.", strerror(error), lost);
}

/* Cycles and instructions may have counters of their own; branch misses need a general one. */
static unsigned events_at_once(void)
{
    g_autoptr(GString) list = g_string_new("cycles,instructions");
    unsigned fitting = 0;
    pz_counters *set;

    for (int i = 2; i < PZ_COUNTERS_MAX; i++)
        g_string_append(list, ",branch-misses");
    pz_counters_open(list->str, PZ_COUNTERS_ALLOW_NONE, &set);
    for (size_t i = 0; i < pz_counters_count(set); i++)
        fitting += pz_counters_status(set, i) == PZ_COUNT_EXACT;
    pz_counters_close(set);
    return fitting;
}

static void check_hardware(checker *c)
{
    static const char title[] = "Hardware counters";

    if (c->cores.count == 0 && in_virtual_machine()) {
        tell(c, title, BLOCKED,
             "give the VM a virtual PMU (QEMU: -cpu host,pmu=on; VMware: \"Virtualize CPU "
             "performance counters\"; Hyper-V: Set-VMProcessor -Perfmon pmu), or in a cloud choose "
             "an instance type that has one, such as bare metal",
             "This is a virtual machine, and it has no PMU.");
        return;
    }
    if (c->cores.count == 0) {
        tell(c, title, BLOCKED, "`dmesg | grep -i -e pmu -e 'performance events'` may say why",
             "The kernel has found no PMU. The CPU may be newer than the kernel, or the firmware "
             "may hide it.");
        return;
    }

    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned kind = 0; kind < c->cores.count; kind++)
        g_string_append_printf(names, "%s%s", kind ? ", " : "", c->cores.kinds[kind].name);
    unsigned fitting = events_at_once();
    if (fitting > 0)
        tell(c, title, FINE, NULL, "%s: %u events at once, cycles and instructions among them.",
             names->str, fitting);
    else
        tell(c, title, BLOCKED, NULL, "There is a PMU (%s), but: %s.", names->str,
             pz_counters_last_error());
    if (c->cores.count > 1)
        tell(c, "Hybrid CPU", LIMITED, "keep the program on one kind of core with taskset",
             "Counts from the %u kinds of core are added up. An event that one kind lacks is not "
             "measured in a region that ran there.",
             c->cores.count);
}

static void check_user_reads(checker *c)
{
    static const char title[] = "User-space reads";
    static const char slow[] = "so each reading is a system call";
    const char *pmu = c->cores.kinds[0].name;
    g_autofree char *remedy =
        g_strdup_printf("echo 1 | sudo tee " PZ_PMU_DIRECTORY "/%s/rdpmc", pmu);

    if (pz_sysfs_number(1, PZ_SYSCTL_DIRECTORY "/perf_user_access") == 0)
        tell(c, title, LIMITED, "sudo sysctl kernel.perf_user_access=1",
             "kernel.perf_user_access is 0, %s.", slow);
    else if (pz_sysfs_number(1, PZ_PMU_DIRECTORY "/%s/rdpmc", pmu) == 0)
        tell(c, title, LIMITED, remedy, "rdpmc is switched off, %s.", slow);
    else if (PZ_ON_ARM && c->cores.count > 1)
        tell(c, title, LIMITED, NULL, "They are unsafe on big.LITTLE, %s.", slow);
    else
        tell(c, title, FINE, NULL, PZ_USER_READ_NAME " is not switched off.");
}

static void check_watchdog(checker *c)
{
    if (pz_sysfs_number(0, PZ_SYSCTL_DIRECTORY "/nmi_watchdog") != 0)
        tell(c, "NMI watchdog", LIMITED, "sudo sysctl kernel.nmi_watchdog=0",
             "It is on, and holds one of the counters.");
    else
        tell(c, "NMI watchdog", FINE, NULL, "It is off.");
}

static void check_kernel_mode(checker *c)
{
    if (open_error(true) == 0)
        tell(c, "Kernel mode", FINE, NULL, "It can be counted, with :k or :uk after an event.");
    else
        tell(c, "Kernel mode", LIMITED,
             "sudo sysctl kernel.perf_event_paranoid=1, or run with CAP_PERFMON",
             "kernel.perf_event_paranoid is %d, so only user mode is counted.", c->paranoid);

    pz_counters *set;
    if (pz_counters_open("sched:sched_switch", PZ_COUNTERS_ALLOW_NONE, &set) == PZ_OK)
        tell(c, "Tracepoints", FINE, NULL, "They can be counted.");
    else
        tell(c, "Tracepoints", BLOCKED, NULL, "They cannot be counted: %s.",
             pz_counters_reason(set, 0));
    pz_counters_close(set);
}

static void check_limits(checker *c)
{
    struct rlimit files = {0}, locked = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_MEMLOCK, &locked);

    bool few = files.rlim_cur < ENOUGH_DESCRIPTORS;
    tell(c, "Descriptors", few ? LIMITED : FINE, few ? "raise `ulimit -n`" : NULL,
         "Counters may take %s, a quarter of the limit; a thread usually needs one.",
         pz_format_count(files.rlim_cur / 4).text);

    if (geteuid() == 0 || locked.rlim_cur == RLIM_INFINITY || c->paranoid == -1) {
        tell(c, "Locked memory", FINE, NULL, "There is no limit.");
        return;
    }
    double bytes = (double)locked.rlim_cur +
                   1024.0 * (double)pz_sysfs_number(0, PZ_SYSCTL_DIRECTORY "/perf_event_mlock_kb") *
                       (double)sysconf(_SC_NPROCESSORS_ONLN);
    few = bytes < 4e6;
    tell(c, "Locked memory", few ? LIMITED : FINE, few ? "raise `ulimit -l`" : NULL,
         "%s may be mapped. Past that, counters are read by system call and further threads have "
         "no thread state.",
         pz_format_size(bytes).text);
}

static void check_intel_pt(checker *c)
{
    g_autofree char *devices = g_strconcat(pz_sysfs_root(), PZ_PMU_DIRECTORY, NULL);
    pz_pt_capabilities capabilities;

    if (pz_pt_capabilities_read(devices, &capabilities, NULL) != PZ_OK) {
        tell(c, "Intel PT", BLOCKED,
             "`perfzone pt record --step` traces without it, with no timing",
             "There is none. It needs an Intel CPU since Broadwell, and most VMs hide it.");
        return;
    }
    g_autofree char *text = pz_pt_capabilities_text(&capabilities);
    tell(c, "Intel PT", capabilities.cycles ? FINE : LIMITED, NULL, "%s", text);
}

static int run(const pz_args *args)
{
    g_autoptr(pz_json) json = pz_args_has(args, "json") ? pz_json_to_file(stdout, true) : NULL;
    checker c = {.json = json};

    pz_sysfs_set_root(pz_args_text(args, "sysroot", NULL));
    pz_core_pmus_find(&c.cores);
    c.paranoid = (int)pz_sysfs_number(2, PZ_SYSCTL_DIRECTORY "/perf_event_paranoid");
    if (json) {
        pz_json_document(json);
        pz_json_array(json, "checks");
    }
    check_access(&c);
    check_hardware(&c);
    if (c.cores.count > 0) {
        check_user_reads(&c);
        check_watchdog(&c);
    }
    if (c.perf_works) {
        check_kernel_mode(&c);
        check_limits(&c);
    }
    check_intel_pt(&c);
    if (json) {
        pz_json_end_array(json);
        pz_json_end_object(json);
    }
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"sysroot", 0, PZ_OPTION_TEXT, "DIR", "Read /sys and /proc under DIR."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_pmu_check_command = {
    .name = "pmu check",
    .summary = "explain what blocks counters here, and how to mend it",
    .description =
        "Checks what this user may count on this machine: a virtual machine with no PMU, "
        "the paranoid level, a container's filter, the NMI watchdog and resource limits. "
        "It changes nothing, and exits with 0 whatever it finds.",
    .example = "perfzone pmu check",
    .options = options,
    .run = run,
};
