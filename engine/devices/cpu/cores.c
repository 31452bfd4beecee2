#include "devices/cpu/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The `index`-th number on the file's first line, or 0. */
static double number_in(const char *folder, const char *name, int index)
{
    char path[2 * PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    char *rest = file ? fgets(line, sizeof line, file) : NULL;
    if (file)
        fclose(file);
    double number = 0;
    for (int i = 0; rest && i <= index; i++)
        number = strtod(rest, &rest);
    return number;
}

/* The tightest of a group's quota and its ancestors', in cores. Version 2 has "QUOTA PERIOD" in one file. */
static double quota_of(const char *mount, const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    double least = INFINITY;
    for (char *slash = strchr(folder, '\0'); slash && slash >= folder + strlen(mount);
         slash = strrchr(folder, '/')) {
        *slash = '\0';
        double quota = number_in(folder, "cpu.max", 0) + number_in(folder, "cpu.cfs_quota_us", 0);
        double period = number_in(folder, "cpu.max", 1) + number_in(folder, "cpu.cfs_period_us", 0);
        least = quota > 0 && period > 0 ? fmin(least, quota / period) : least;
    }
    return least;
}

/* The line is ID:CONTROLLER,CONTROLLER:PATH. */
static bool controls_cpu(const char *line, const char *path)
{
    for (const char *at = strchr(line, ':'); at && at < path; at = strpbrk(at + 1, ":,"))
        if (strncmp(at + 1, "cpu,", 4) == 0 || strncmp(at + 1, "cpu:", 4) == 0)
            return true;
    return false;
}

double clr_cgroup_cores(const char *membership, const char *mount)
{
    char line[PATH_MAX], version_1[PATH_MAX / 2];
    snprintf(version_1, sizeof version_1, "%s/cpu", mount);
    double least = INFINITY;
    FILE *file = fopen(membership, "r");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0)
            least = fmin(least, quota_of(mount, group));
        else if (group && controls_cpu(line, group))
            least = fmin(least, quota_of(version_1, group));
    }
    if (file)
        fclose(file);
    return least;
}

static int allowed_processors(void)
{
    cpu_set_t allowed[8];
    return sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed)
                                                              : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int clr_cpu_cores(void)
{
    double cores = fmin(allowed_processors(), clr_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
    const char *allotted = getenv("SLURM_CPUS_PER_TASK");
    allotted = allotted && *allotted ? allotted : getenv("SLURM_CPUS_ON_NODE");
    if (allotted && strtod(allotted, NULL) >= 1)
        cores = fmin(cores, strtod(allotted, NULL));
    return (int)fmax(1, cores);
}
