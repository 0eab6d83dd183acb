//! Runs each request, translating between the eras where client and server differ.

mod flight;
mod park;
mod retry;
mod revise;
mod tasks;

use std::sync::Arc;

use self::{flight::Flight, park::Lot};
pub(crate) use self::{flight::Flights, retry::label_of, revise::revise};
use crate::{
    route::{Caller, Destination, Record, Resolved, Router},
    upstream::{Answer, Call, Events},
    wire::{
        Abilities, Capabilities, Era, Failure, Field, Kind, Message, Method, Outcome, Revision,
        code,
    },
};

pub(crate) struct Bridge {
    pub router: Arc<Router>,
    pub flights: Arc<Flights>,
    lot: Lot,
}

/// What a result's `resultType` asks of the one who gets it.
#[derive(Clone, Copy, PartialEq)]
enum ResultType {
    Complete,
    InputRequired,
    Task,
}

impl ResultType {
    fn of(answer: &Answer) -> Self {
        let is_modern_result = answer.era() == Era::Modern && answer.message.kind() == Kind::Result;
        match is_modern_result
            .then(|| answer.message.body().get("resultType"))
            .flatten()
        {
            Some(kind) if kind.is("input_required") => Self::InputRequired,
            Some(kind) if kind.is("task") => Self::Task,
            _ => Self::Complete,
        }
    }
}

impl Bridge {
    pub fn new(router: Arc<Router>) -> Self {
        Self {
            flights: Arc::new(Flights::new(router.context.clone())),
            router,
            lot: Lot::default(),
        }
    }

    /// Begins a request that a server or the catalog answers.
    pub fn start(self: &Arc<Self>, caller: Caller, mut call: Call) -> Events {
        let bridge = self.clone();
        let flight = self.flights.board(&caller.owner);
        Events::new(call.sink.clone(), async move {
            let _flight: Flight = flight?;
            let mut record = Record::begin(&bridge.router, &caller, &call);
            let outcome = bridge.serve(&caller, &mut call, &mut record).await;
            record.end(&outcome);
            outcome
        })
    }

    async fn serve(
        self: &Arc<Self>,
        caller: &Caller,
        call: &mut Call,
        record: &mut Record<'_>,
    ) -> Outcome {
        let reach = self.router.reach(caller);
        let method = call.request.method;
        let revision = call.client.revision;
        let own_answer = match method {
            Method::List(kind) => Box::pin(reach.list(kind, &call.request, &call.client)).await,
            Method::Discover => return Box::pin(reach.describe(&call.client, true)).await,
            Method::ListTasks => Box::pin(reach.list_tasks(call)).await,
            _ => {
                // A retry is matched to its request as the client wrote it.
                let asked = (revision.era() == Era::Modern && method.can_ask())
                    .then(|| call.request.message.clone());
                match reach.resolve(call).await {
                    Ok(Resolved::Server(destination)) => {
                        record.bound_for(&destination, call);
                        reach.admit(&destination).await?;
                        return match asked {
                            Some(asked) => {
                                self.forward_askable(caller, destination, call, &asked)
                                    .await
                            }
                            None => self.forward(caller, &destination, call, None).await,
                        };
                    }
                    Ok(Resolved::Answered(result)) => Ok(*result),
                    Err(failure) => Err(failure),
                }
            }
        };
        revise(own_answer, method, None, revision)
    }

    /// Sees a call through to the outcome that its client can take. `asked` is the request of a
    /// modern client, which can be sent questions and a state to come back with.
    async fn forward(
        &self,
        caller: &Caller,
        destination: &Destination,
        call: &mut Call,
        asked: Option<&Message>,
    ) -> Outcome {
        let method = call.request.method;
        let revision = call.client.revision;
        if revision.era() == Era::Legacy {
            call.request
                .remove(&[Field::RequestState, Field::InputResponses]);
        }
        if revision != Revision::Nov2025 {
            call.request.remove(&[Field::Task]);
        }
        let wants_task = match revision.era() {
            Era::Legacy => revision == Revision::Nov2025 && call.request.get(Field::Task).is_some(),
            Era::Modern => call
                .client
                .capabilities
                .abilities
                .contains(Abilities::TASKS),
        };
        let mut answer =
            if destination.is_task_only() && !(wants_task && revision.era() == Era::Legacy) {
                Box::pin(tasks::run_legacy_task(destination, call)).await?
            } else {
                destination.send(call, destination.affinity).await?
            };
        let mut result_type = ResultType::of(&answer);
        if revision.era() == Era::Legacy
            && answer.era() == Era::Modern
            && (result_type == ResultType::InputRequired || tasks::is_demanded(&answer))
        {
            answer = Box::pin(retry::run(destination, call, answer)).await?;
            result_type = ResultType::of(&answer);
        }
        match (result_type, asked) {
            (ResultType::Task, _) if !(wants_task && revision.era() == Era::Modern) => {
                answer = Box::pin(tasks::finish_modern_task(destination, call, answer)).await?;
            }
            (ResultType::InputRequired, Some(asked)) => self.seal_state(caller, asked, &mut answer),
            _ if wants_task || method.naming_field() == Some(Field::TaskId) => {
                tasks::seal_ids(&self.router, caller, call, &mut answer)
            }
            _ => {}
        }
        destination.present(method, &mut answer);
        let era = answer.era();
        if era == Era::Legacy && revision.era() == Era::Modern {
            revise::ask_for_urls(&mut answer.message, call)?;
        }
        if revision.era() == Era::Modern {
            revise::identify(&mut answer, caller.endpoint.is_transparent());
        }
        revise(Ok(answer.message), method, Some(era), revision)
    }

    /// Ends the parked calls that nobody came back for. Called every second.
    pub fn sweep(&self) {
        self.lot.sweep();
    }

    pub fn parked(&self) -> usize {
        self.lot.len()
    }
}

fn missing_capability(needs: Abilities, what: &str) -> Failure {
    let required = Capabilities::only(needs).to_json(Era::Modern);
    let required: serde_json::Value = serde_json::from_str(&required).unwrap_or_default();
    let message = format!(
        "The server needs {what:.100}, which this client has not declared or this path can't carry"
    );
    Failure::new(code::MISSING_CAPABILITY, message)
        .with_data(serde_json::json!({ "requiredCapabilities": required }))
}
