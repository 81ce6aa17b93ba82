use nopal::{Message, Request, Runtime};
use std::{env, io, io::Write, ops::ControlFlow::*};

fn main() -> nopal::Result<()> {
    let request = Request::chat([Message::user("Why is the sky blue?")]).max_tokens(32);
    Runtime::new()?.open(env::args().nth(1).expect("name a model"))?.session()?.stream(&request, |text| {
        print!("{text}");
        if io::stdout().flush().is_ok() { Continue(()) } else { Break(()) }
    })?;
    Ok(())
}
