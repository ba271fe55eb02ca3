//! Compiles a module once, and runs it under its limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arcrun_core::internal::{Json, VALUE_BYTES};
use arcrun_core::{Output, StepContext, StepError};
use wasmi::{
    Caller, CompilationMode, Config, ExternType, Linker, Module, ResumableCall, Store, StoreLimitsBuilder, Val, ValType,
};

use super::contract::ContractFile;
use super::guest::{Guest, Policy, Stop};
use super::host_http;
use super::wasi::{self, HostFunction, Memory};
use crate::settings::within_ceiling;
use crate::shared::Shared;
use crate::support::refuse;

/// About a millisecond of work. Between slices, the clock and the cancellation are looked at.
const FUEL_SLICE: u64 = 1_000_000;
const MOST_TABLE_ELEMENTS: usize = 1 << 20;

pub(super) struct Program {
    module: Module,
    linker: Linker<Guest>,
    shared: Arc<Shared>,
    policy: Arc<Policy>,
}

impl Program {
    pub fn compile(shared: Arc<Shared>, contract: &ContractFile, bytes: &[u8]) -> Result<Self, StepError> {
        let mut config = Config::default();
        // Lazy translation and a start section both spend fuel where the call cannot be resumed.
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager).allow_start_fn(false);
        let module = Module::new(&wasmi::Engine::new(&config), bytes)
            .map_err(|error| refuse(format!("it is not a WASM module that can run here: {error}")))?;
        let start = module.get_export("_start").and_then(|export| export.func().cloned());
        if !start.is_some_and(|start| start.params().is_empty() && start.results().is_empty()) {
            return Err(refuse("it exports no `_start`, so it is no WASI command"));
        }
        let (asked, ceilings) = (&contract.constraints, &shared.settings.ceilings);
        let limit = |name, asked, default, ceiling| {
            within_ceiling(asked, default, ceiling).map_err(|problem| refuse(format!("`constraints.{name}` {problem}")))
        };
        let linker = link(&module, !contract.capabilities.http.is_empty())?;
        let policy = Policy {
            hosts: contract.capabilities.http.clone(),
            time: Duration::from_millis(limit("timeout_ms", asked.timeout_ms, 2_000, ceilings.timeout_ms)? as u64),
            memory: limit("memory_bytes", asked.memory_bytes, 64 << 20, ceilings.memory_bytes)?,
            output: limit("max_output_bytes", asked.max_output_bytes, 16 << 20, VALUE_BYTES)?,
        };
        Ok(Self { module, linker, shared, policy: policy.into() })
    }

    pub fn run(&self, parameters: &Json, step: &StepContext) -> Result<Output, StepError> {
        let limits = StoreLimitsBuilder::new()
            .memory_size(self.policy.memory)
            .memories(1)
            .tables(4)
            .table_elements(MOST_TABLE_ELEMENTS);
        let guest = Guest {
            shared: self.shared.clone(),
            policy: self.policy.clone(),
            step: step.clone(),
            stdin: std::io::Cursor::new(parameters.text().to_vec()),
            stdout: Vec::new(),
            stderr: Vec::new(),
            deadline: Instant::now() + self.policy.time,
            limits: limits.trap_on_grow_failure(true).build(),
            stopped: None,
        };
        let mut store = Store::new(self.module.engine(), guest);
        store.limiter(|guest| &mut guest.limits);
        let ran = self.execute(&mut store);
        let Guest { stdout, stderr, stopped, .. } = store.into_data();
        let stderr = String::from_utf8_lossy(&stderr);
        stderr.lines().for_each(|line| step.note(line));
        let stderr_line =
            stderr.lines().find(|line| !line.trim().is_empty()).map(|line| format!(" ({line})")).unwrap_or_default();
        match (stopped, ran) {
            (Some(Stop::Failed(error)), _) => Err(error),
            (Some(Stop::Exit(0)), _) | (None, Ok(())) => read_output(&stdout),
            (Some(Stop::Exit(status)), _) => Err(StepError::new(format!(
                "the module exited with status {status}{stderr_line}; see its notes in the trace"
            ))),
            (None, Err(error)) if is_out_of_memory(&error) => Err(refuse(format!(
                "the module is past its memory limit of {} bytes; raise `constraints.memory_bytes`",
                self.policy.memory
            ))),
            (None, Err(error)) => Err(refuse(format!("the module trapped: {error}{stderr_line}; fix the module"))),
        }
    }

    fn execute(&self, store: &mut Store<Guest>) -> Result<(), wasmi::Error> {
        store.set_fuel(FUEL_SLICE)?;
        let instance = self.linker.instantiate_and_start(&mut *store, &self.module)?;
        let start = instance.get_func(&*store, "_start").ok_or_else(|| wasmi::Error::new("there is no `_start`"))?;
        let mut call = start.call_resumable(&mut *store, &[], &mut [])?;
        while let ResumableCall::OutOfFuel(paused) = call {
            if let Err(stop) = store.data().check_time() {
                store.data_mut().stopped = Some(stop);
                break;
            }
            store.set_fuel(FUEL_SLICE.max(paused.required_fuel()))?;
            call = paused.resume(&mut *store, &mut [])?;
        }
        Ok(())
    }
}

/// Gives each import its function, or refuses them all by name.
fn link(module: &Module, has_http: bool) -> Result<Linker<Guest>, StepError> {
    let (mut linker, mut refused) = (Linker::new(module.engine()), Vec::new());
    linker.allow_shadowing(true);
    for import in module.imports() {
        let function: Option<HostFunction> = match (import.module(), import.name()) {
            ("wasi_snapshot_preview1", name) => wasi::function(name),
            ("u6u", "http_request") if has_http => Some(host_http::http_request),
            ("u6u", "http_request") => {
                return Err(refuse(
                    "it imports `u6u.http_request`, which needs `capabilities: {http: [HOST]}` in the contract",
                ));
            }
            _ => None,
        };
        match (function, import.ty()) {
            (Some(function), ExternType::Func(kind)) if matches!(kind.results(), [] | [ValType::I32]) => {
                let call = move |caller: Caller<'_, Guest>, arguments: &[Val], results: &mut [Val]| {
                    call_import(function, caller, arguments).map(|code| results.fill(Val::I32(code)))
                };
                linker.func_new(import.module(), import.name(), kind.clone(), call)?;
            }
            _ => refused.push(format!("`{}.{}`", import.module(), import.name())),
        }
    }
    if refused.is_empty() {
        Ok(linker)
    } else {
        Err(refuse(format!(
            "it imports {}, and a module gets no files, sockets or other host functions",
            refused.join(", ")
        )))
    }
}

fn call_import(function: HostFunction, mut caller: Caller<'_, Guest>, arguments: &[Val]) -> Result<i32, wasmi::Error> {
    // A module may declare an import with too few parameters.
    let words: [u32; 10] =
        std::array::from_fn(|index| arguments.get(index).and_then(Val::i32).unwrap_or(0).cast_unsigned());
    let (bytes, guest) = match caller.get_export("memory").and_then(|export| export.into_memory()) {
        Some(memory) => memory.data_and_store_mut(&mut caller),
        None => (&mut [][..], caller.data_mut()),
    };
    guest.check_time().and_then(|()| function(guest, &mut Memory(bytes), &words)).map_err(|stop| {
        guest.stopped = Some(stop);
        wasmi::Error::new("stopped by the host")
    })
}

fn is_out_of_memory(error: &wasmi::Error) -> bool {
    use wasmi::errors::{ErrorKind, InstantiationError};
    error.as_trap_code() == Some(wasmi::TrapCode::GrowthOperationLimited)
        || matches!(
            error.kind(),
            ErrorKind::Memory(_) | ErrorKind::Instantiation(InstantiationError::FailedToInstantiateMemory(_))
        )
}

fn read_output(stdout: &[u8]) -> Result<Output, StepError> {
    let text = str::from_utf8(stdout).map_err(|problem| {
        refuse(format!("the module's output is not UTF-8 ({problem}); have it write bytes in Base64"))
    })?;
    let reply = Json::parse(text).map_err(|problem| {
        refuse(format!(
            "the module's output is not JSON ({problem}); have it write one value to stdout. It wrote: {text}"
        ))
    });
    Output::from_json_reply(reply?)
}
