//! The part of WASI preview 1 that a command needs for stdin and stdout. It has no files, environment or sockets.

use std::io::Read;
use std::time::{Duration, Instant, SystemTime};

use super::guest::{Guest, Stop};
use crate::support::refuse;

const SUCCESS: i32 = 0;
const BAD_DESCRIPTOR: i32 = 8;
const INVALID: i32 = 28;
const NOT_SUPPORTED: i32 = 52;
/// The rest of preview 1. Some compilers import all of it, whatever the program calls.
const ABSENT: &str = "fd_advise fd_allocate fd_datasync fd_fdstat_set_rights fd_filestat_get fd_filestat_set_size \
    fd_filestat_set_times fd_pread fd_pwrite fd_readdir fd_renumber fd_sync fd_tell path_create_directory path_filestat_get \
    path_filestat_set_times path_link path_open path_readlink path_remove_directory path_rename path_symlink \
    path_unlink_file proc_raise sock_accept sock_recv sock_send sock_shutdown";
/// As on Linux. It bounds the work of one call, during which no clock is looked at.
const MOST_BUFFERS: u32 = 1024;
const STDERR_BYTES: usize = 64 << 10;

/// A module's memory, in which every access is checked.
pub(super) struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    pub fn slice(&mut self, at: u32, length: u32) -> Result<&mut [u8], Stop> {
        let slice = self.0.get_mut(at as usize..).and_then(|rest| rest.get_mut(..length as usize));
        slice.ok_or_else(|| refuse("the module passed a pointer outside its exported `memory`; fix the module").into())
    }

    pub fn write(&mut self, at: u32, bytes: &[u8]) -> Result<i32, Stop> {
        self.slice(at, bytes.len() as u32)?.copy_from_slice(bytes);
        Ok(SUCCESS)
    }

    fn read<const N: usize>(&mut self, at: u32) -> Result<[u8; N], Stop> {
        self.slice(at, N as u32).map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    /// Hands each buffer of a list to `transfer`, and stores how many bytes it took or gave in all.
    fn each_buffer(
        &mut self,
        arguments: &[u32],
        mut transfer: impl FnMut(&mut [u8]) -> Result<usize, Stop>,
    ) -> Result<i32, Stop> {
        let (list, count, total_at) = (arguments[1], arguments[2], arguments[3]);
        let mut total = 0;
        for entry in (0..count.min(MOST_BUFFERS)).map(|index| list.saturating_add(index * 8)) {
            let (at, length) =
                (u32::from_le_bytes(self.read(entry)?), u32::from_le_bytes(self.read(entry.saturating_add(4))?));
            total += transfer(self.slice(at, length)?)?;
        }
        self.write(total_at, &(total as u32).to_le_bytes())
    }
}

/// A host function: it takes the arguments as unsigned words, and gives an error number.
pub(super) type HostFunction = fn(&mut Guest, &mut Memory<'_>, &[u32]) -> Result<i32, Stop>;

pub(super) fn function(name: &str) -> Option<HostFunction> {
    Some(match name {
        "fd_read" => |guest, memory, arguments| match arguments[0] {
            0 => memory.each_buffer(arguments, |buffer| Ok(guest.stdin.read(buffer).unwrap_or(0))),
            _ => Ok(BAD_DESCRIPTOR),
        },
        "fd_write" => fd_write,
        "proc_exit" => |_, _, arguments| Err(Stop::Exit(arguments[0])),
        "clock_time_get" => |_, memory, arguments| memory.write(arguments[2], &now_in_nanoseconds().to_le_bytes()),
        "clock_res_get" => |_, memory, arguments| memory.write(arguments[1], &1_000_u64.to_le_bytes()),
        "random_get" => |_, memory, arguments| {
            Ok(getrandom::fill(memory.slice(arguments[0], arguments[1])?).map_or(INVALID, |()| SUCCESS))
        },
        "poll_oneoff" => poll_oneoff,
        // What the runtimes of Rust, Go and C ask as they start, answered as for a process that has nothing.
        "args_sizes_get" | "environ_sizes_get" => {
            |_, memory, arguments| memory.write(arguments[0], &[0; 4]).and(memory.write(arguments[1], &[0; 4]))
        }
        "args_get" | "environ_get" | "sched_yield" | "fd_fdstat_set_flags" | "fd_close" => |_, _, _| Ok(SUCCESS),
        "fd_fdstat_get" => |_, memory, arguments| {
            if arguments[0] <= 2 { memory.write(arguments[1], &[0; 24]) } else { Ok(BAD_DESCRIPTOR) }
        },
        "fd_prestat_get" | "fd_prestat_dir_name" | "fd_seek" => |_, _, _| Ok(BAD_DESCRIPTOR),
        _ if ABSENT.split(' ').any(|absent| absent == name) => |_, _, _| Ok(NOT_SUPPORTED),
        _ => return None,
    })
}

fn fd_write(guest: &mut Guest, memory: &mut Memory<'_>, arguments: &[u32]) -> Result<i32, Stop> {
    let limit = guest.policy.output;
    match arguments[0] {
        1 => memory.each_buffer(arguments, |buffer| {
            if guest.stdout.len() + buffer.len() > limit {
                return Err(refuse(format!(
                    "the module's output is past its limit of {limit} bytes; raise `constraints.max_output_bytes`"
                ))
                .into());
            }
            guest.stdout.extend_from_slice(buffer);
            Ok(buffer.len())
        }),
        2 => memory.each_buffer(arguments, |buffer| {
            guest.stderr.extend(buffer.iter().take(STDERR_BYTES - guest.stderr.len()));
            Ok(buffer.len())
        }),
        _ => Ok(BAD_DESCRIPTOR),
    }
}

/// Waits for the first subscription only: a stream is always ready, and a clock is slept for within the time limit.
fn poll_oneoff(guest: &mut Guest, memory: &mut Memory<'_>, arguments: &[u32]) -> Result<i32, Stop> {
    let (subscription, event_at, count, count_at) = (arguments[0], arguments[1], arguments[2], arguments[3]);
    if count == 0 {
        return Ok(INVALID);
    }
    let [tag] = memory.read(subscription.saturating_add(8))?;
    if tag == 0 {
        let (time, [flags]) = (
            u64::from_le_bytes(memory.read(subscription.saturating_add(24))?),
            memory.read(subscription.saturating_add(40))?,
        );
        let is_absolute = flags & 1 == 1;
        let (start, length) = (
            Instant::now(),
            Duration::from_nanos(if is_absolute { time.saturating_sub(now_in_nanoseconds()) } else { time }),
        );
        while let Some(left) = length.checked_sub(start.elapsed()) {
            guest.check_time()?;
            std::thread::sleep(left.min(Duration::from_millis(10)));
        }
    }
    let mut event = [0; 32];
    event[..8].copy_from_slice(&memory.read::<8>(subscription)?);
    event[10] = tag;
    memory.write(event_at, &event).and(memory.write(count_at, &1_u32.to_le_bytes()))
}

fn now_in_nanoseconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}
