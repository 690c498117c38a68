// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The processes of "hawser check": starts each job, and ends one that overruns its time. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "check.h"

/* A job times out its own waits. One that still runs this many seconds later is stuck in a call. */
#define KILL_GRACE	4
#define CONTROL_FD	3

const struct check *const suites[NR_SUITES] = {
	[SUITE_VERBS] = verbs_suite, [SUITE_TCP] = tcp_suite, [SUITE_RDS] = rds_suite,
	[SUITE_PATH] = path_suite,
};

struct job *job;

struct job *alloc_jobs(size_t count)
{
	struct job *jobs = mmap(NULL, count * sizeof(*jobs), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (jobs == MAP_FAILED)
		errx(EXIT_FAILURE, "out of memory");
	return jobs;
}

/* While @defer is true, a request to stop this job waits. */
void defer_stop(bool defer)
{
	sigset_t term;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(defer ? SIG_BLOCK : SIG_UNBLOCK, &term, NULL);
}

/* The terminal's signals reach a job only as SIGTERM, from the command or at its death. */
static void detach(pid_t parent)
{
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	/* A job that is stuck in the kernel must not keep the command's output open. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void pass(void)
{
	*job->hint = '\0';
	job->passed++;
}

_Noreturn static void run_job(int control)
{
	const struct check *check;

	job->control = control < 0 ? -1 : dup2(control, CONTROL_FD);
	closefrom(control < 0 ? CONTROL_FD : CONTROL_FD + 1);
	/* The greeting tells a responder its suite. */
	if (job->is_responder)
		greet();
	for (check = suites[job->suite]; check->alone; check++) {
		if (!job->is_responder)
			check->run();
		pass();
	}
	if (!job->is_responder)
		greet();
	for (; check->name; check++) {
		check->run();
		/* A check has passed only once the other end has finished it too. */
		exchange(0, 0);
		pass();
	}
	step("releasing its resources");
	_exit(EXIT_SUCCESS);
}

/* Takes over the job's control connection. */
void start_job(struct job *new)
{
	int control = new->control;
	pid_t parent = getpid(), pid;

	/* If SIGCHLD were still ignored, as a caller may leave it, waitpid() would find no job. */
	signal(SIGCHLD, SIG_DFL);
	new->began = now();
	strcpy(new->step, "starting");
	pid = fork();
	if (pid < 0)
		err(EXIT_FAILURE, "cannot start a process");
	if (!pid) {
		job = new;
		detach(parent);
		run_job(control);
	}
	new->pid = pid;
	if (control >= 0)
		close(control);
}

/* Fails the check that the job was in, or its last one, unless the job has given a verdict. */
static void blame_step(struct job *ended, const char *cause)
{
	if (ended->verdict != PASSED)
		return;
	ended->verdict = FAILED;
	snprintf(ended->why, sizeof(ended->why), "%s: %s", ended->step, cause);
	if (ended->passed && !suites[ended->suite][ended->passed].name)
		ended->passed--;
}

/* Returns true if the job has ended since the last call. Never blocks. */
bool reap_job(struct job *running)
{
	int status;

	if (!running->pid)
		return false;
	if (is_stopped())
		kill(running->pid, SIGTERM);
	if (waitpid(running->pid, &status, WNOHANG) > 0) {
		if (status)
			blame_step(running, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) :
								  "the process exited");
	} else if (now() > running->began + running->seconds + KILL_GRACE) {
		kill(running->pid, SIGKILL);
		blame_step(running, "a call into the kernel or the provider did not return");
	} else {
		return false;
	}
	running->pid = 0;
	return true;
}

void await_jobs(struct job *jobs, size_t count)
{
	for (bool any = true; any;) {
		any = false;
		poll(NULL, 0, 20);
		for (size_t i = 0; i < count; i++) {
			reap_job(&jobs[i]);
			any |= jobs[i].pid != 0;
		}
	}
}
