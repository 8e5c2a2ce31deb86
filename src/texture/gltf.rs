//! Keeps what a glTF file's min filters say about mips. Bevy's loader gives `LINEAR` the same
//! sampler as `LINEAR_MIPMAP_NEAREST`, and likewise for `NEAREST`.

use std::sync::{Arc, Mutex};

use bevy::{
    asset::LoadContext,
    gltf::{
        GltfLoaderSettings,
        extensions::{ErasedGltfExtensionHandler, GltfExtensionHandler, GltfExtensionHandlers},
        gltf,
    },
    platform::collections::HashMap,
    prelude::*,
    tasks::block_on,
};

use super::{follow::follow_images, plan::ModelMips, table::Textures};
use crate::{locking::lock, schedule::TexelSystems};

/// What the loaders have found since the last frame.
#[derive(Resource, Clone, Default)]
struct Found(Arc<Mutex<Vec<(Handle<Image>, String, ModelMips)>>>);

pub(super) fn plugin(app: &mut App) {
    let Some(handlers) = app.world().get_resource::<GltfExtensionHandlers>() else {
        return;
    };
    let recorder = Recorder::default();
    block_on(handlers.0.write()).push(Box::new(recorder.clone()));
    app.insert_resource(recorder.found).add_systems(
        Last,
        take_found
            .run_if(|found: Res<Found>| !lock(&found.0).is_empty())
            .in_set(TexelSystems::Textures)
            .before(follow_images)
            .after(super::follow::follow_rules),
    );
}

fn take_found(found: Res<Found>, mut textures: ResMut<Textures>) {
    for (image, model, mips) in lock(&found.0).drain(..) {
        textures.touch(image.id()).model_mips.insert(model, mips);
    }
}

#[derive(Clone, Default)]
struct Recorder {
    found: Found,
    model: String,
    is_overridden: bool,
    /// The strongest wish for each image, which several of the model's textures may share.
    wishes: HashMap<AssetId<Image>, ModelMips>,
}

impl GltfExtensionHandler for Recorder {
    fn dyn_clone(&self) -> Box<dyn ErasedGltfExtensionHandler> {
        Box::new(self.clone())
    }

    fn on_root(
        &mut self,
        context: &mut LoadContext<'_>,
        _: &gltf::Gltf,
        settings: &GltfLoaderSettings,
    ) {
        self.model = context.path().to_string();
        self.is_overridden = settings.override_sampler;
    }

    fn on_texture(&mut self, texture: &gltf::Texture, image: Handle<Image>) {
        const GL_NEAREST: u32 = 9728;
        const GL_LINEAR: u32 = 9729;
        let filter = texture
            .sampler()
            .min_filter()
            .filter(|_| !self.is_overridden);
        let wish = match filter.map(|filter| filter.as_gl_enum()) {
            Some(GL_NEAREST | GL_LINEAR) => ModelMips::None,
            Some(_) => ModelMips::Wanted,
            None => ModelMips::Unsaid,
        };
        let strongest = self.wishes.entry(image.id()).or_insert(wish);
        *strongest = wish.max(*strongest);
        lock(&self.found.0).push((image, self.model.clone(), *strongest));
    }
}
