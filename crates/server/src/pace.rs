//! Gives up on a request's body that comes too slowly.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

/// Each byte buys this much time, so a body must keep up 1 kB a second.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

struct Paced {
    body: Body,
    patience: Duration,
    /// From the first time that the client kept the gateway waiting.
    deadline: Option<Pin<Box<Sleep>>>,
}

pub(crate) async fn pace(State(patience): State<Duration>, request: Request) -> Request {
    request.map(|body| Body::new(Paced { body, patience, deadline: None }))
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, patience, deadline } = &mut *self;
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            ready!(deadline.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(context));
            return Poll::Ready(Some(Err(axum::Error::new("it came too slowly"))));
        };
        if let (Some(deadline), Some(Ok(frame))) = (deadline, &frame) {
            let bought = deadline.deadline() + TIME_PER_BYTE * frame.data_ref().map_or(0, Bytes::len) as u32;
            deadline.as_mut().reset(bought.min(Instant::now() + *patience));
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
