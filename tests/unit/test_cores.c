/* How many cores the process may use: cgroup quotas, and Slurm's allotment. */
#include "base/files.h"
#include "devices/cpu/cpu.h"
#include "support/support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* `files` has names and contents in turn, and ends with NULL. */
static double cores_with(clr_context *context, const char *const *files)
{
    char folder[] = "/tmp/clrun-cgroup-XXXXXX";
    assert_non_null(mkdtemp(folder));
    for (; *files; files += 2) {
        const char *path = clr_format(context, "%s/%s", folder, files[0]);
        assert_int_equal(clr_make_parent_folders(context, path), 0);
        assert_int_equal(clr_replace_file(context, path, files[1], strlen(files[1])), 0);
    }
    double cores =
        clr_cgroup_cores(clr_format(context, "%s/self", folder), clr_format(context, "%s/fs", folder));
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    return cores;
}

#define CORES(membership, ...) \
    cores_with(context, (const char *const[]){"self", membership, __VA_ARGS__, NULL})
#define QUOTA_1(folder, quota) folder "/cpu.cfs_quota_us", quota "\n", folder "/cpu.cfs_period_us", "100000\n"

static void version_2(clr_context *context)
{
    assert_near(CORES("0::/\n", "fs/cpu.max", "250000 100000\n"), 2.5, 0);
    assert_near(CORES("0::/job", "fs/job/cpu.max", "25000 50000"), 0.5, 0);
    assert_true(isinf(CORES("0::/job\n", "fs/job/cpu.max", "max 100000\n")));
}

static void version_1(clr_context *context)
{
    const char *const lists[] = {"cpu", "cpu,cpuacct", "cpuacct,cpu", "cpuset,cpu,cpuacct"};
    for (int i = 0; i < CLR_COUNT(lists); i++)
        assert_near(CORES(clr_format(context, "5:memory:/other\n4:%s:/job\n0::/\n", lists[i]),
                          QUOTA_1("fs/cpu/job", "300000"), QUOTA_1("fs/cpu/other", "100000")),
                    3, 0);
    assert_true(isinf(CORES("4:cpu:/job\n", QUOTA_1("fs/cpu/job", "-1"))));
    assert_true(isinf(CORES("4:cpuset:/job\n3:cpuacct:/job/a:cpu:b\n", QUOTA_1("fs/cpu/job", "100000"))));
}

static void the_tightest_ancestor_counts(clr_context *context)
{
    assert_near(CORES("0::/a/b/c\n", "fs/a/cpu.max", "400000 100000", "fs/a/b/cpu.max", "200000 100000",
                      "fs/a/b/c/cpu.max", "max 100000", "fs/a/sibling/cpu.max", "100000 100000"),
                2, 0);
    assert_near(CORES("4:cpu:/a/b\n", QUOTA_1("fs/cpu/a", "200000"), QUOTA_1("fs/cpu/a/b", "600000")), 2, 0);
}

static void a_container_has_its_own_group_at_the_top(clr_context *context)
{
    assert_near(CORES("4:cpu,cpuacct:/docker/0123\n", QUOTA_1("fs/cpu", "150000")), 1.5, 0);
}

static void what_cannot_be_read_sets_no_limit(clr_context *context)
{
    assert_true(isinf(cores_with(context, (const char *const[]){NULL})));
    assert_true(isinf(CORES("nonsense\n\n", "fs/cpu.max", "100000 100000")));
    assert_true(isinf(CORES("0::/\n", "cpu.max", "100000 100000")));
    const char *const contents[] = {"", "100000", "100000 0", "many few"};
    for (int i = 0; i < CLR_COUNT(contents); i++)
        assert_true(isinf(CORES("0::/\n", "fs/cpu.max", contents[i])));
}

static int allotted(const char *for_task, const char *on_node)
{
    setenv("SLURM_CPUS_PER_TASK", for_task, 1);
    setenv("SLURM_CPUS_ON_NODE", on_node, 1);
    return clr_cpu_cores();
}

static void slurm_can_only_lower_the_count(clr_context *context)
{
    (void)context;
    unsetenv("SLURM_CPUS_PER_TASK");
    unsetenv("SLURM_CPUS_ON_NODE");
    int all = clr_cpu_cores();
    assert_true(all >= 1);
    assert_int_equal(allotted("1", "64"), 1);
    assert_int_equal(allotted("2", "1"), CLR_MIN(all, 2));
    assert_int_equal(allotted("", "1"), 1);
    assert_int_equal(allotted("100000", ""), all);
    assert_int_equal(allotted("0", ""), all);
    assert_int_equal(allotted("many", ""), all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(version_2),
        TEST(version_1),
        TEST(the_tightest_ancestor_counts),
        TEST(a_container_has_its_own_group_at_the_top),
        TEST(what_cannot_be_read_sets_no_limit),
        TEST(slurm_can_only_lower_the_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
