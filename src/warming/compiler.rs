//! Makes the pipelines that meshes will need, in a small share of each frame.

use std::time::Duration;

use bevy::{
    platform::{
        collections::{HashMap, HashSet},
        time::Instant,
    },
    prelude::*,
    render::{
        RenderStartup,
        render_resource::{CachedPipelineState, CachedRenderPipelineId, PipelineCache},
    },
};

use super::{
    first_draw::FirstDraw,
    needs::{Need, PipelineKey},
    watch::Watch,
};
use crate::problems::Problem;

/// A frame starts no more work once it has spent a quarter of its usual time, within these bounds.
/// Where a task pool compiles, that is enough to start every pipeline.
const ALLOWANCE: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(100)];

/// In the order in which one outweighs another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    #[default]
    Ready,
    Waiting,
    Failed,
}

impl Progress {
    /// A failure counts only if the old can be drawn. Otherwise the mesh has nothing to lose.
    pub(super) fn beside_old(self, old: Self) -> Self {
        match old {
            Self::Ready => self,
            Self::Waiting => Self::Waiting,
            Self::Failed => Self::Ready,
        }
    }
}

#[derive(Resource, Default)]
pub(super) struct Compiler {
    /// An error is a mesh that lacks an attribute which the material needs.
    started: HashMap<PipelineKey, Result<CachedRenderPipelineId, String>>,
    /// The pipelines that were queued here, and that nothing has drawn with.
    undrawn: HashSet<CachedRenderPipelineId>,
    first_draw: FirstDraw,
    frame_start: Option<Instant>,
    allowance: Duration,
    spent: Duration,
    /// The pipelines that this frame had no time for.
    pub postponed: HashSet<PipelineKey>,
    /// What this frame asked for and cannot have.
    pub refusals: Vec<Problem>,
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app.add_systems(RenderStartup, |mut compiler: ResMut<Compiler>| {
        *compiler = default()
    });
}

pub(super) fn begin_frame(mut compiler: ResMut<Compiler>) {
    let last_start = compiler.frame_start.replace(Instant::now());
    let last_frame = last_start.map_or(Duration::ZERO, |start| start.elapsed());
    let usual = last_frame.saturating_sub(std::mem::take(&mut compiler.spent));
    compiler.allowance = (usual / 4).clamp(ALLOWANCE[0], ALLOWANCE[1]);
    compiler.postponed.clear();
    compiler.refusals.clear();
}

/// Starts each pipeline as far as there is time, and tells how far they have come together.
pub(super) fn progress(world: &mut World, needs: &[Need]) -> Progress {
    world.resource_scope(|world, mut compiler: Mut<Compiler>| {
        let each = needs.iter().map(|need| compiler.advance(world, need));
        each.max().unwrap_or_default()
    })
}

impl Compiler {
    fn advance(&mut self, world: &mut World, need: &Need) -> Progress {
        // Asked once, so that a pipeline that is compiled inside this frame can be used in it.
        let has_time = self.spent < self.allowance;
        if has_time && !self.started.contains_key(&need.key) {
            self.start(world, need);
        }
        let id = match self.started.get(&need.key) {
            Some(Ok(id)) => *id,
            Some(Err(cause)) => {
                let message = format!("a change of material is not shown: {cause}");
                self.refusals.push(Problem::error("a mesh", message));
                return Progress::Failed;
            }
            None => return self.postpone(need),
        };
        match world
            .resource::<PipelineCache>()
            .get_render_pipeline_state(id)
        {
            CachedPipelineState::Ok(_) => {}
            _ if world.resource::<Watch>().has_failed(id) => return Progress::Failed,
            _ => return Progress::Waiting,
        }
        if self.undrawn.contains(&id) {
            if !has_time {
                return self.postpone(need);
            }
            self.undrawn.remove(&id);
            self.spent += self.first_draw.draw(world, id);
        }
        Progress::Ready
    }

    fn postpone(&mut self, need: &Need) -> Progress {
        self.postponed.insert(need.key.clone());
        Progress::Waiting
    }

    fn start(&mut self, world: &mut World, need: &Need) {
        let begun = Instant::now();
        let outcome = need.specialize(world);
        let mut cache = world.resource_mut::<PipelineCache>();
        if let Ok(id) = outcome
            && id.id() >= cache.pipelines().count()
        {
            // On the web and on macOS this call compiles it.
            cache.process_queue();
            self.spent += begun.elapsed();
            self.undrawn
                .extend(FirstDraw::is_needed(world).then_some(id));
        }
        self.started.insert(need.key.clone(), outcome);
    }
}
