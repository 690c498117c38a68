// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The control connection of "hawser check", which keeps two jobs in step and tells each why the
 * other gave up. Every wait of a job is here, and ends at the job's deadline.
 *
 * The client opens with HELLO. After that both ends send SYNC at the same points of a suite, until
 * one sends its verdict and closes. All messages have one size, and no field is a length.
 */
#include <endian.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <sys/random.h>

#include "check.h"

/* "HwC1". The last character counts changes to these messages or to a suite. */
#define MAGIC		0x48774331

/* An end that waits only for the other lets that one time out first, because it knows the cause. */
#define PEER_GRACE	2

enum message_type { MSG_HELLO, MSG_SYNC, MSG_FAILED, MSG_SKIPPED };

/* Numbers are big-endian. HELLO's values are the seed, the suite and the seconds allowed. */
struct message {
	uint32_t magic;
	uint32_t type;
	uint64_t values[3];
	char why[TEXT_SIZE];
};

#define format_into(text, format) do {				\
	va_list arguments;					\
								\
	va_start(arguments, format);				\
	vsnprintf(text, sizeof(text), format, arguments);	\
	va_end(arguments);					\
} while (0)

/* Names what the job does next. A failure starts with this text. */
void step(const char *format, ...)
{
	format_into(job->step, format);
}

/* Sets the text that the current check shows if it passes. */
void detail(const char *format, ...)
{
	format_into(job->details[job->passed], format);
}

/* Sets a text that follows the cause if the current check fails, at either end. */
void hint(const char *format, ...)
{
	format_into(job->hint, format);
}

static struct message new_message(enum message_type type, uint64_t a, uint64_t b, uint64_t c)
{
	return (struct message) {
		htobe32(MAGIC), htobe32(type), { htobe64(a), htobe64(b), htobe64(c) }
	};
}

/* Never blocks. If the message does not fit, the other end sees only that we closed. */
void send_verdict(int control, enum verdict verdict, const char *why)
{
	struct message message = new_message(verdict == FAILED ? MSG_FAILED : MSG_SKIPPED, 0, 0, 0);

	memcpy(message.why, why, strnlen(why, sizeof(message.why) - 1));
	send(control, &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL);
	shutdown(control, SHUT_WR);
}

_Noreturn static void give_up(enum verdict verdict)
{
	job->verdict = verdict;
	send_verdict(job->control, verdict, job->why);
	_exit(EXIT_FAILURE);
}

_Noreturn void fail(const char *format, ...)
{
	char cause[TEXT_SIZE];

	format_into(cause, format);
	snprintf(job->why, sizeof(job->why), "%s: %s", job->step, cause);
	give_up(FAILED);
}

_Noreturn void skip(const char *format, ...)
{
	format_into(job->why, format);
	give_up(SKIPPED);
}

/* Returns the message's type, unless it is the other end's verdict, which ends this job too. */
static uint32_t accept_message(struct message *message)
{
	uint32_t type = be32toh(message->type);

	if (be32toh(message->magic) != MAGIC)
		fail("the other end is not hawser check, or is of another release");
	if (type != MSG_FAILED && type != MSG_SKIPPED)
		return type;
	message->why[sizeof(message->why) - 1] = '\0';
	for (char *at = message->why; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	snprintf(job->why, sizeof(job->why), "at the %s: %s",
		 job->is_responder ? "client" : "responder", message->why);
	job->verdict = type == MSG_FAILED ? FAILED : SKIPPED;
	_exit(EXIT_FAILURE);
}

/* The other end has closed. Its verdict, if it sent one, is among the unread messages. */
_Noreturn static void fail_for_hangup(void)
{
	struct message message;

	while (recv(job->control, &message, sizeof(message), MSG_DONTWAIT) == sizeof(message))
		accept_message(&message);
	fail("the other end has stopped");
}

/* Returns false if the deadline, with @grace seconds added, comes first. */
bool poll_in_time(struct pollfd *fds, nfds_t count, unsigned int grace)
{
	double left;

	while ((left = job->began + job->seconds + grace - now()) > 0)
		if (poll(fds, count, 1000 * left + 1) > 0)
			return true;
	return false;
}

/* Waits for @events on @fd. If they do not come in time, the failure says "no @what". */
void await(int fd, short events, const char *what)
{
	struct pollfd fds[] = { { fd, events }, { job->control, POLLRDHUP } };

	if (!poll_in_time(fds, ARRAY_SIZE(fds), 0))
		fail("no %s within %u s", what, job->seconds);
	if (fds[1].revents)
		fail_for_hangup();
}

/* Returns how many bytes were moved before the deadline. */
static size_t move_bytes(char *bytes, size_t size, bool sending, unsigned int grace)
{
	struct pollfd wait = { job->control, sending ? POLLOUT : POLLIN };
	size_t done = 0;

	while (done < size && poll_in_time(&wait, 1, grace)) {
		ssize_t moved = sending ?
			send(wait.fd, bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL) :
			recv(wait.fd, bytes + done, size - done, MSG_DONTWAIT);

		if (moved > 0)
			done += moved;
		else if (!moved || errno == EPIPE || errno == ECONNRESET)
			fail_for_hangup();
		else if (errno != EAGAIN)
			fail("TCP: %m");
	}
	return done;
}

/* Sends or receives test data on the control connection. */
void stream(void *bytes, size_t size, bool sending)
{
	size_t done = move_bytes(bytes, size, sending, 0);

	if (done < size)
		fail("only %zu bytes within %u s", done, job->seconds);
}

static void move_message(struct message *message, bool sending)
{
	if (move_bytes((char *)message, sizeof(*message), sending, PEER_GRACE) < sizeof(*message))
		fail("no answer from the other end within %u s", job->seconds + PEER_GRACE);
}

static struct message receive_message(enum message_type type)
{
	struct message message;

	move_message(&message, false);
	if (accept_message(&message) != type)
		fail("the other end sent a message out of turn");
	return message;
}

/* Waits until the other end has come to the same point, and returns the values that it passed. */
struct values exchange(uint64_t first, uint64_t second)
{
	struct message message = new_message(MSG_SYNC, first, second, 0);

	move_message(&message, true);
	message = receive_message(MSG_SYNC);
	return (struct values) { be64toh(message.values[0]), be64toh(message.values[1]) };
}

/* Waits for the other end to give up, which ends this job too. */
_Noreturn void await_verdict(void)
{
	for (;;)
		receive_message(MSG_FAILED);
}

static void connect_to_responder(void)
{
	int fd = socket(job->peer.sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0), error = ETIMEDOUT;
	struct pollfd wait = { fd, POLLOUT };
	const char *netdev = job->local.netdev;
	socklen_t size = sizeof(error);

	step("reaching the responder on TCP port %u", ntohs(job->peer.in.sin_port));
	if (fd < 0)
		fail("%m");
	/*
	 * TCP's data must cross IPoIB, whichever interface the route prefers. This comes before
	 * bind(), because only root may set it once a link-local address has chosen an interface.
	 */
	if (job->suite == SUITE_TCP &&
	    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, netdev, strlen(netdev)))
		fail("cannot bind to %s: %m", netdev);
	if (bind(fd, &job->local.address.sa, sizeof(union address)))
		fail("%m");
	if (connect(fd, &job->peer.sa, sizeof(job->peer)) && errno != EINPROGRESS)
		error = errno;
	else if (poll_in_time(&wait, 1, 0))
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
	job->no_responder = error;
	if (error)
		fail("%s; the peer must run hawser check --serve, and its firewall admit that port",
		     strerror(error));
	job->control = fd;
}

static void send_hello(void)
{
	struct message hello;

	if (getrandom(&job->seed, sizeof(job->seed), GRND_INSECURE) < 0)
		fail("getrandom: %m");
	hello = new_message(MSG_HELLO, job->seed, job->suite, job->seconds);
	move_message(&hello, true);
}

static void receive_hello(void)
{
	struct message hello = receive_message(MSG_HELLO);
	uint64_t suite = be64toh(hello.values[1]), seconds = be64toh(hello.values[2]);

	if (suite >= NR_SUITES || !seconds || seconds > MAX_SECONDS)
		fail("the suite or the time limit is out of range");
	job->seed = be64toh(hello.values[0]);
	job->suite = suite;
	job->seconds = seconds;
}

/* Opens the control connection if need be, and agrees on the suite, the seed and the time limit. */
void greet(void)
{
	if (job->control < 0)
		connect_to_responder();
	setsockopt(job->control, IPPROTO_TCP, TCP_NODELAY, &(int) { 1 }, sizeof(int));
	step("greeting");
	if (job->is_responder)
		receive_hello();
	else
		send_hello();
	exchange(0, 0);
}
